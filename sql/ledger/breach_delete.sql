DELETE FROM breaches WHERE run_id = :'id' AND check_name = :'check' AND metric = :'metric'

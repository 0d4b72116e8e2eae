SELECT check_name, metric FROM breaches WHERE run_id = :'id'

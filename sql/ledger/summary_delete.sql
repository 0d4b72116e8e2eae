DELETE FROM summaries WHERE dataset = :'dataset' AND run_id = :'id'

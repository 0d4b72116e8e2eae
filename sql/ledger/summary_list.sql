SELECT run_id, row_count FROM summaries WHERE dataset = :'dataset' AND run_id > 0

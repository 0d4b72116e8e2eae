SELECT batch_number, batch_date FROM runs WHERE batch_id = :'batch_id' AND dataset = :'dataset' LIMIT 1

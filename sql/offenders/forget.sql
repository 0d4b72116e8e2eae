DELETE FROM :table WHERE dataset = :'dataset' AND batch_id = :'batch_id' AND source = :'source'

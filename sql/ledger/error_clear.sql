DELETE FROM errors WHERE dataset = :'dataset' AND batch_id = :'batch_id' AND source = :'source'

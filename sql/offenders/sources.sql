SELECT DISTINCT source FROM :table WHERE dataset = :'dataset' AND batch_id IN (:'batch_id', source)

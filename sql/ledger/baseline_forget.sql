UPDATE runs SET in_baseline = 0 WHERE dataset = :'dataset' AND batch_id = :'batch_id' AND in_baseline = 1
RETURNING id

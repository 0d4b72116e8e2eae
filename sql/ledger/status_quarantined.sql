SELECT count(DISTINCT batch_id) AS batches FROM runs WHERE dataset = :'dataset' AND state = 'quarantined'

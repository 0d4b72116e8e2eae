SELECT id, dataset, batch_id, batch_number, in_baseline, report FROM runs WHERE id > :'after' ORDER BY id LIMIT 500

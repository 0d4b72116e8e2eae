INSERT INTO stamps (dataset, batch, run_id, stamps) VALUES (:'dataset', :'batch', :'run_id', :'stamps')
ON CONFLICT (dataset, batch) DO UPDATE SET run_id = excluded.run_id, stamps = excluded.stamps

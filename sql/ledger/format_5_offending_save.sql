INSERT INTO offending_rows (run_id, dataset, listed) VALUES (:'id', :'dataset', :'listed')
ON CONFLICT (run_id) DO UPDATE SET listed = excluded.listed

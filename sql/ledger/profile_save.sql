INSERT INTO profiles (run_id, dataset, profile) VALUES (:'id', :'dataset', :'profile')
ON CONFLICT (run_id) DO UPDATE SET profile = excluded.profile

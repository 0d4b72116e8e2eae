INSERT INTO layer_profiles (run_id, layer, dataset, profile) VALUES (:'id', :'layer', :'dataset', :'profile')
ON CONFLICT (run_id, layer) DO UPDATE SET profile = excluded.profile

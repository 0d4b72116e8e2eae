INSERT INTO scenes (run_id, dataset, scene) VALUES (:'id', :'dataset', :'scene')
ON CONFLICT (run_id) DO UPDATE SET scene = excluded.scene

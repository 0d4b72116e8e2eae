INSERT INTO datasets (name, last_run_at, expected_interval) VALUES (:'dataset', :'now', :'interval')
ON CONFLICT (name) DO UPDATE SET
    last_run_at = excluded.last_run_at,
    expected_interval = coalesce(excluded.expected_interval, datasets.expected_interval)

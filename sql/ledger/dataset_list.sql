SELECT name, last_run_at, expected_interval, owner FROM datasets WHERE name = :'dataset' OR :'dataset' = '' ORDER BY name

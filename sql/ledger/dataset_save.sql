-- An owner of NULL leaves the stored one, and an empty one removes it.
INSERT INTO datasets (name, last_run_at, expected_interval, owner, unchanged_since)
VALUES (:'dataset', :'now', :'interval', :'owner', :'unchanged_since')
ON CONFLICT (name) DO UPDATE SET
    last_run_at = excluded.last_run_at,
    expected_interval = coalesce(excluded.expected_interval, datasets.expected_interval),
    owner = coalesce(excluded.owner, datasets.owner),
    unchanged_since = excluded.unchanged_since

INSERT INTO errors (dataset, batch_id, source, message, first_at, last_at)
VALUES (:'dataset', :'batch_id', :'source', :'message', :'now', :'now')
ON CONFLICT (dataset, batch_id, source) DO UPDATE SET message = excluded.message, last_at = excluded.last_at

SELECT id, dataset, batch_id, state, fingerprint, content, portable FROM runs
WHERE dataset <> :'dataset' AND latest = 1 AND state IN ('quarantined', 'rejected')
ORDER BY id DESC

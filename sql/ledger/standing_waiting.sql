SELECT dataset, count(DISTINCT batch_id) AS batches, min(recorded_at) AS since, max(id) AS last_id
FROM runs
WHERE state = 'quarantined' AND (dataset = :'dataset' OR :'dataset' = '')
GROUP BY dataset

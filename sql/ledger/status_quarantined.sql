SELECT count(DISTINCT batch_id) AS batches
FROM runs
WHERE dataset = :'dataset' AND latest = 1 AND verdict = 'skip' AND rejection IS NULL
    AND id NOT IN (SELECT run_id FROM releases)

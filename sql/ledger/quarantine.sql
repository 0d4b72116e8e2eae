SELECT id, dataset, batch_id, item, recorded_at, latest, report, rejection
FROM runs
WHERE latest = 1 AND verdict = 'skip' AND rejection IS NULL
    AND (dataset = :'dataset' OR :'dataset' = '') AND (batch_id = :'batch_id' OR :'batch_id' = '')
    AND NOT EXISTS (SELECT 1 FROM releases WHERE run_id = runs.id)
ORDER BY id DESC

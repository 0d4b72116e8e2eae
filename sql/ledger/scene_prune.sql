-- Keeps the maps of the quarantine, and of the latest runs that were held.
DELETE FROM scenes
WHERE dataset = :'dataset'
    AND run_id NOT IN (SELECT run_id FROM scenes WHERE dataset = :'dataset' ORDER BY run_id DESC LIMIT :'runs')
    AND run_id NOT IN (
        SELECT id FROM runs
        WHERE dataset = :'dataset' AND latest = 1 AND verdict = 'skip' AND rejection IS NULL
            AND id NOT IN (SELECT run_id FROM releases)
    )

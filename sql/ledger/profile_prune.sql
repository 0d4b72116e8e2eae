-- Keeps the profiles of the quarantine and of the latest accepted batches by date and by arrival.
-- Also of the last that passed and have left the baseline, since that can be undone.
WITH kept AS (
    SELECT r.id, r.batch_number, r.batch_date, r.in_baseline, r.state, r.verdict
    FROM layer_profiles AS p JOIN runs AS r ON r.id = p.run_id
    WHERE p.dataset = :'dataset' AND p.layer IN (:'layer', :'earlier')
),
accepted AS (SELECT DISTINCT batch_number, batch_date FROM kept WHERE in_baseline = 1)
DELETE FROM layer_profiles
WHERE layer IN (:'layer', :'earlier') AND run_id IN (
    SELECT id FROM kept
    WHERE state <> 'quarantined'
        AND id NOT IN (SELECT id FROM kept WHERE in_baseline = 0 AND verdict = 'pass' ORDER BY id DESC LIMIT :'batches')
        AND NOT (in_baseline = 1 AND (
            batch_number IN (SELECT batch_number FROM accepted ORDER BY batch_date DESC, batch_number DESC LIMIT :'batches')
            OR batch_number IN (SELECT batch_number FROM accepted ORDER BY batch_number DESC LIMIT :'batches')
        ))
)

-- The batches before this one that are held, or released and not yet checked again.
SELECT batch_id, state FROM runs
WHERE dataset = :'dataset' AND latest = 1 AND in_baseline = 0 AND state IN ('quarantined', 'released')
    AND (batch_date < :'batch_date' OR (batch_date = :'batch_date' AND batch_number < :'batch_number'))
ORDER BY batch_date, batch_number

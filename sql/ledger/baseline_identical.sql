SELECT batch_number, batch_id FROM runs
WHERE dataset = :'dataset' AND fingerprint = :'fingerprint' AND content = :'content' AND in_baseline = 1
    AND batch_number < :'batch_number'
ORDER BY batch_number DESC
LIMIT 1

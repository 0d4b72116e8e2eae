SELECT batch_number, batch_id FROM runs
WHERE dataset = :'dataset' AND fingerprint = :'fingerprint' AND in_baseline = 1 AND batch_number < :'batch_number'
    AND (content = :'content' OR (content = :'former_content' AND id <= :'last_older_run'))
ORDER BY batch_number DESC
LIMIT 1

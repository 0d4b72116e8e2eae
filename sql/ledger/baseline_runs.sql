SELECT batch_id, report
FROM runs
WHERE dataset = :'dataset' AND in_baseline = 1 AND id < :'before'
ORDER BY id DESC
LIMIT :'limit'

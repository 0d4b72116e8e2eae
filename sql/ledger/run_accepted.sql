-- Newest first, as the baseline orders them.
SELECT id, batch_id, item FROM runs WHERE dataset = :'dataset' AND in_baseline = 1
ORDER BY batch_date DESC, batch_number DESC, id DESC
LIMIT :'limit'

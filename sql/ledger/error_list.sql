SELECT dataset, batch_id, source, message, first_at, last_at
FROM errors
WHERE dataset = :'dataset' OR :'dataset' = ''
ORDER BY last_at DESC

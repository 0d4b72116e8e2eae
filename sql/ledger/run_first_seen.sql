-- When the dataset first had each of its data. Nothing, unless it has had this data before.
SELECT min(nullif(batch_date, '')) AS batch_date, min(recorded_at) AS recorded_at
FROM runs
WHERE dataset = :'dataset' AND EXISTS (
    SELECT 1 FROM runs WHERE dataset = :'dataset' AND fingerprint = :'fingerprint' AND content = :'content'
)
GROUP BY fingerprint, content

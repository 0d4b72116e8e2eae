-- When each distinct version of the data first arrived. Empty unless this version has arrived before.
SELECT min(nullif(batch_date, '')) AS batch_date, min(recorded_at) AS recorded_at
FROM runs
WHERE dataset = :'dataset' AND EXISTS (
    SELECT 1 FROM runs WHERE dataset = :'dataset' AND fingerprint = :'fingerprint' AND content = :'content'
)
GROUP BY fingerprint, content

-- The data that was held or rejected. A run that passed has no portable hashes, so it comes with its report.
SELECT DISTINCT fingerprint, content, portable, 0 AS id, '' AS report
FROM runs WHERE dataset = :'dataset' AND portable IS NOT NULL
UNION ALL
SELECT fingerprint, content, portable, id, report
FROM runs WHERE dataset = :'dataset' AND portable IS NULL AND state = 'rejected'

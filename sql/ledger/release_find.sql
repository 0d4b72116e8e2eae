-- A release of format 1 knows only the geometries, and empty batches are all alike. So each of
-- these stays with its own batch.
SELECT l.released_by, l.reason, l.released_at, r.report
FROM runs AS r
JOIN releases AS l ON l.run_id = r.id
WHERE r.dataset = :'dataset' AND r.fingerprint = :'fingerprint'
    AND (r.content = :'content' OR r.content IS NULL)
    AND ((r.content IS NOT NULL AND :'features' > 0) OR (r.batch_id = :'batch_id' AND r.item = :'item'))
ORDER BY r.id DESC

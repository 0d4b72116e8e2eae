-- A release of format 1 knows only the geometries, so it stays with its own batch.
SELECT l.released_by, l.reason, l.released_at, r.report
FROM runs AS r
JOIN releases AS l ON l.run_id = r.id
WHERE r.dataset = :'dataset' AND r.fingerprint = :'fingerprint'
    AND (r.content = :'content' OR (r.content IS NULL AND r.batch_id = :'batch_id' AND r.item = :'item'))
ORDER BY r.id DESC

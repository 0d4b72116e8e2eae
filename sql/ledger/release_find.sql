SELECT l.released_by, l.reason, l.released_at, r.report
FROM runs AS r
JOIN releases AS l ON l.run_id = r.id
WHERE r.batch_id = :'batch_id' AND r.dataset = :'dataset' AND r.item = :'item'
    AND r.fingerprint = :'fingerprint'
ORDER BY r.id DESC

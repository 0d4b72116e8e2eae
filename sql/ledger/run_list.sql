SELECT r.id, r.dataset, r.batch_id, r.recorded_at, r.latest, r.report,
    l.released_by, l.reason, l.released_at
FROM runs AS r
LEFT JOIN releases AS l ON l.run_id = r.id
WHERE (r.dataset = :'dataset' OR :'dataset' = '') AND (r.batch_id = :'batch_id' OR :'batch_id' = '')
ORDER BY r.id DESC
LIMIT :'limit'

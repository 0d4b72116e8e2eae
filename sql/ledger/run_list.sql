SELECT r.id, r.dataset, r.batch_id, r.item, r.recorded_at, r.latest, r.report, r.rejection,
    l.released_by, l.reason, l.released_at
FROM runs AS r
LEFT JOIN releases AS l ON l.run_id = r.id
WHERE (r.dataset = :'dataset' OR :'dataset' = '') AND (r.batch_id = :'batch_id' OR :'batch_id' = '')
    AND (r.id = CAST(:'id' AS bigint) OR CAST(:'id' AS bigint) = 0) AND r.latest >= :'only_latest'
    AND r.id <= :'up_to'
ORDER BY r.id DESC
LIMIT :'limit'

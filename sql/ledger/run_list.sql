SELECT r.id, r.dataset, r.batch_id, r.item, r.recorded_at, r.latest, r.report, r.state, r.decision_id,
    r.coordinates, r.content, d.kind, d.decided_by, d.login, d.reason, d.decided_at
FROM runs AS r
LEFT JOIN decisions AS d ON d.id = r.decision_id
WHERE (r.dataset = :'dataset' OR :'dataset' = '') AND (r.batch_id = :'batch_id' OR :'batch_id' = '')
    AND r.id BETWEEN :'first' AND :'last' AND r.latest >= :'only_latest'
    AND (r.state = :'state' OR :'state' = '') AND r.judged_at >= :'since'
ORDER BY r.id DESC
LIMIT :'limit'

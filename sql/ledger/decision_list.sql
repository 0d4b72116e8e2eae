SELECT d.id, d.run_id, d.dataset, r.batch_id, r.item, d.kind, d.decided_by, d.login, d.reason, d.decided_at,
    NOT EXISTS (SELECT 1 FROM standing_decisions AS s WHERE s.id = d.id) AS undone
FROM decisions AS d JOIN runs AS r ON r.id = d.run_id
WHERE (d.dataset = :'dataset' OR :'dataset' = '') AND (r.batch_id = :'batch_id' OR :'batch_id' = '')
    AND d.decided_at >= :'since'
ORDER BY d.id DESC
LIMIT :'limit'

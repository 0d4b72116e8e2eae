SELECT e.id, e.dataset, e.layer, e.check_name, e.row_key, e.offender, d.decided_by,
    (SELECT login FROM decisions WHERE id = d.id) AS login, d.reason, d.decided_at
FROM exceptions AS e JOIN standing_decisions AS d ON d.id = e.decision_id
WHERE e.forgotten_at IS NULL AND (e.dataset = :'dataset' OR :'dataset' = '')
ORDER BY e.id

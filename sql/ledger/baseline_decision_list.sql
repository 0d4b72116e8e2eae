SELECT id, dataset, kind, batch_id, run_ids, decided_by, login, reason, decided_at,
    EXISTS (SELECT 1 FROM baseline_decisions AS later WHERE later.undoes = d.id) AS undone
FROM baseline_decisions AS d
WHERE dataset = :'dataset' OR :'dataset' = ''
ORDER BY id DESC

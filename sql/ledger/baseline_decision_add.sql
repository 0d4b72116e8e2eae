INSERT INTO baseline_decisions (id, dataset, kind, batch_id, run_ids, undoes, decided_by, login, reason, decided_at)
VALUES (
    (SELECT coalesce(max(id), 0) + 1 FROM baseline_decisions),
    :'dataset', :'kind', :'batch_id', :'run_ids', :'undoes', :'by', :'login', :'reason', :'at'
)

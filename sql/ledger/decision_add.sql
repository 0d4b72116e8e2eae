INSERT INTO decisions (id, run_id, dataset, kind, decided_by, login, reason, decided_at, once)
VALUES (
    (SELECT coalesce(max(id), 0) + 1 FROM decisions),
    :'run_id', :'dataset', :'kind', :'by', :'login', :'reason', :'at', :'once'
)
RETURNING id

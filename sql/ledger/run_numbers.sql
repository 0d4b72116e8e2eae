SELECT
    (SELECT coalesce(max(id), 0) + 1 FROM runs) AS next_id,
    (SELECT coalesce(max(batch_number), 0) + 1 FROM runs WHERE dataset = :'dataset') AS next_batch,
    (SELECT coalesce(max(batch_date), '') FROM runs WHERE dataset = :'dataset') AS last_date

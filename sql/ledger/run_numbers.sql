SELECT
    (SELECT coalesce(max(id), 0) + 1 FROM runs) AS next_id,
    (SELECT coalesce(max(batch_number), 0) + 1 FROM runs WHERE dataset = :'dataset') AS next_batch,
    (SELECT batch_number FROM runs WHERE batch_id = :'batch_id' AND dataset = :'dataset' LIMIT 1)
        AS this_batch

-- The runs that determine each dataset's state, oldest first.
SELECT r.id, r.dataset, r.batch_id, r.batch_number, r.verdict, r.state, r.recorded_at
FROM current_batches AS c
CROSS JOIN runs AS r
WHERE r.dataset = c.dataset AND r.batch_number = c.batch_number AND r.latest = 1
    AND (c.dataset = :'dataset' OR :'dataset' = '')
ORDER BY r.id

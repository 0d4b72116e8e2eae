-- Of the batches that an alert can be about, in this order: any dataset's current one if it failed,
-- the newest if it breached, the one judged last if it breached, and the latest in quarantine. Else
-- the one judged last.
WITH candidates AS (
    SELECT id, dataset, batch_id, batch_number, judged_at,
        state = 'quarantined' AS waiting,
        state = 'failed' AND (dataset, batch_number) IN (SELECT * FROM current_batches) AS failed,
        id IN (SELECT run_id FROM breaches) AS breached
    FROM runs
    WHERE latest = 1 AND (dataset = :'dataset' OR :'dataset' = '')
),
last AS (SELECT dataset, batch_number FROM candidates ORDER BY judged_at DESC, id DESC LIMIT 1)
SELECT c.dataset, c.batch_id
FROM candidates AS c, last
ORDER BY
    CASE
        WHEN c.failed THEN 0
        WHEN c.breached AND c.dataset = last.dataset
            AND c.batch_number = (SELECT max(batch_number) FROM runs WHERE dataset = last.dataset) THEN 1
        WHEN c.breached AND c.dataset = last.dataset AND c.batch_number = last.batch_number THEN 2
        WHEN c.waiting THEN 3
        ELSE 4
    END,
    c.judged_at DESC, c.id DESC
LIMIT 1

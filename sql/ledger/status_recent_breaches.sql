-- The checks that the latest batches breached, by the last judgement of each item in each.
SELECT DISTINCT r.batch_number, b.check_name
FROM (
    SELECT max(id) AS id, batch_number
    FROM runs
    WHERE dataset = :'dataset' AND batch_number > :'after'
    GROUP BY batch_number, item
) AS r
JOIN breaches AS b ON b.run_id = r.id

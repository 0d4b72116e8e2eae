-- Each dataset's latest batch dates. The recursion is a loose index scan.
WITH RECURSIVE dates (dataset, batch_date, position) AS (
    SELECT name, (SELECT max(batch_date) FROM runs WHERE dataset = name), 1
    FROM datasets WHERE name = :'dataset' OR :'dataset' = ''
    UNION ALL
    SELECT dates.dataset, (
        SELECT max(batch_date) FROM runs WHERE dataset = dates.dataset AND batch_date < dates.batch_date
    ), position + 1
    FROM dates WHERE dates.batch_date <> '' AND position < :'limit'
)
SELECT dataset, batch_date FROM dates WHERE batch_date <> ''

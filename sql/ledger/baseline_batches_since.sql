SELECT count(*) AS batches
FROM (
    SELECT DISTINCT batch_number FROM runs
    WHERE dataset = :'dataset' AND in_baseline = 1
        AND batch_number > :'after' AND batch_number <> :'besides'
    LIMIT :'limit'
) AS accepted

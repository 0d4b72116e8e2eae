UPDATE runs SET in_baseline = 0
WHERE in_baseline = 1 AND (dataset = :'dataset' OR :'dataset' = '') AND (batch_id = :'batch_id' OR :'batch_id' = '')
    AND (id = CAST(:'id' AS bigint) OR CAST(:'id' AS bigint) = 0)
RETURNING id, dataset, batch_number

-- A run that was accepted comes back, unless it is rejected, or its item has been judged anew.
UPDATE runs SET in_baseline = 1
WHERE id = :'id' AND in_baseline = 0 AND verdict = 'pass' AND state <> 'rejected'
    AND EXISTS (SELECT 1 FROM accepted WHERE run_id = runs.id)
    AND NOT EXISTS (
        SELECT 1 FROM runs AS other
        WHERE other.dataset = runs.dataset AND other.batch_number = runs.batch_number AND other.item = runs.item
            AND (other.in_baseline = 1 OR (other.id > runs.id AND other.content = runs.content))
    )
RETURNING id

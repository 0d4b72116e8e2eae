-- Whether anything has been accepted that is not another file of this batch. Runs that have left the
-- baseline count too.
SELECT EXISTS (
    SELECT 1 FROM accepted AS a JOIN runs AS r ON r.id = a.run_id
    WHERE a.dataset = :'dataset'
        AND NOT (r.batch_number = :'batch_number' AND r.item <> :'item' AND r.in_baseline = 1)
) AS has_history

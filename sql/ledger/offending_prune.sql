-- They are kept as long as the run's maps are.
DELETE FROM offending_rows
WHERE dataset = :'dataset' AND run_id NOT IN (SELECT run_id FROM scenes WHERE dataset = :'dataset')

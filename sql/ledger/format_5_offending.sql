SELECT run_id, dataset, listed FROM offending_rows

SELECT run_id, listed FROM offending_rows

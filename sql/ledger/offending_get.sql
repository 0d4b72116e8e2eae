SELECT listed FROM offending_rows WHERE run_id = :'id'

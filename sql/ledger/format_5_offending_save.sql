UPDATE offending_rows SET listed = :'listed' WHERE run_id = :'id'

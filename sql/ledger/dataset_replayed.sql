UPDATE datasets SET replayed_at = last_run_at WHERE name = :'dataset'

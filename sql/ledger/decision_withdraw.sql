UPDATE runs SET in_baseline = 0 WHERE id IN (SELECT rerun_id FROM reruns WHERE run_id = :'run_id')

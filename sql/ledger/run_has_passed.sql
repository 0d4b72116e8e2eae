SELECT EXISTS (
    SELECT 1 FROM reruns JOIN runs ON id = rerun_id WHERE run_id = :'id' AND verdict = 'pass'
) AS has_passed

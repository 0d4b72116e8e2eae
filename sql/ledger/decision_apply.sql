UPDATE runs SET state = :'kind', decision_id = :'decision_id'
WHERE id IN (SELECT rerun_id FROM reruns WHERE run_id = :'run_id')
    AND (id = :'run_id' OR state IN ('quarantined', :'undoes') OR (state = 'passed' AND :'kind' = 'rejected'))

SELECT id, batch_number, batch_date, fingerprint, content, verdict, state, decision_id, report
FROM runs
WHERE batch_id = :'batch_id' AND dataset = :'dataset' AND item = :'item' AND latest = 1

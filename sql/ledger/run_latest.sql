SELECT id, batch_number, fingerprint, verdict, in_baseline
FROM runs
WHERE batch_id = :'batch_id' AND dataset = :'dataset' AND item = :'item' AND latest = 1

-- Data that was once accepted, and is now held, leaves the baseline.
UPDATE runs SET in_baseline = 0
WHERE batch_id = :'batch_id' AND dataset = :'dataset' AND item = :'item'
    AND fingerprint = :'fingerprint' AND in_baseline = 1
RETURNING id

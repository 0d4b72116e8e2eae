-- When a batch with a later date than this one first came in.
SELECT min(recorded_at) AS at FROM runs WHERE dataset = :'dataset' AND batch_date > :'batch_date'

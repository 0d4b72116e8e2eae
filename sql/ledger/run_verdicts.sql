-- The latest run of each item of each batch, in the order in which they were last judged.
SELECT id, batch_id, item, verdict, state, coordinates, content, recorded_at, judged_at
FROM runs
WHERE dataset = :'dataset' AND latest = 1
ORDER BY judged_at, id

-- A dataset's kept editions, newest first.
SELECT e.run_id, e.layer, e.part, e.parent_id, e.format, e.header,
    r.batch_id, r.item, r.batch_number, r.batch_date, r.recorded_at, r.state, r.in_baseline
FROM spatial_health_editions.editions AS e
JOIN runs AS r ON r.id = e.run_id AND r.recorded_at = e.recorded_at
WHERE e.dataset = :'dataset'
ORDER BY r.batch_date DESC, r.batch_number DESC, r.id DESC, e.layer

-- A dataset's kept editions, newest first. That of the reference which it was started from comes last.
SELECT e.id, e.run_id, e.layer, e.part, e.parent_id, e.format, e.header,
    r.batch_id, r.item, r.batch_number, r.batch_date, r.recorded_at, r.state, r.in_baseline
FROM spatial_health_editions.editions AS e
LEFT JOIN runs AS r ON r.id = e.run_id AND r.recorded_at = e.recorded_at
WHERE e.dataset = :'dataset' AND (e.run_id = 0 OR r.id IS NOT NULL)
ORDER BY e.run_id = 0, r.batch_date DESC, r.batch_number DESC, r.id DESC, e.layer

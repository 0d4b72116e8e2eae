SELECT v.row_values
FROM spatial_health_editions.held_values AS v
JOIN runs AS r ON r.id = v.run_id AND r.recorded_at = v.recorded_at
WHERE v.run_id = :'id'

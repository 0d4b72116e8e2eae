SELECT e.run_id, e.layer FROM spatial_health_editions.editions AS e
WHERE NOT EXISTS (SELECT 1 FROM runs AS r WHERE r.id = e.run_id AND r.recorded_at = e.recorded_at)

SELECT e.run_id, e.layer FROM spatial_health_editions.editions AS e
WHERE NOT EXISTS (SELECT 1 FROM runs AS r WHERE r.id = e.run_id AND r.dataset = e.dataset AND r.content = e.content)

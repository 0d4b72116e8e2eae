DELETE FROM spatial_health_editions.pieces
WHERE run_id = :'run_id' AND layer = :'layer' AND (name = :'name' OR :'name' = '')

DELETE FROM spatial_health_editions.editions WHERE run_id = :'run_id' AND layer = :'layer'

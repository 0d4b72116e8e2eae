DELETE FROM spatial_health_editions.editions WHERE id = :'id'

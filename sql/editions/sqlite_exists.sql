SELECT 1 AS has_schema, EXISTS (SELECT 1 FROM spatial_health_editions.sqlite_master) AS has_tables

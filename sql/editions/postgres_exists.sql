SELECT
    EXISTS (SELECT FROM pg_namespace WHERE nspname = 'spatial_health_editions') AS has_schema,
    EXISTS (SELECT FROM pg_tables WHERE schemaname = 'spatial_health_editions') AS has_tables

SELECT
    EXISTS (SELECT FROM pg_namespace WHERE nspname = 'spatial_health') AS has_schema,
    EXISTS (
        SELECT FROM pg_tables WHERE schemaname = 'spatial_health' AND tablename = 'ledger_format'
    ) AS has_ledger

-- Makes the server drop the scan when its client is killed. Needs PostgreSQL 14, and not Windows.
SELECT set_config('client_connection_check_interval', '1000', true)
FROM pg_settings
WHERE name = 'client_connection_check_interval' AND version() !~ 'Visual C|mingw|windows'

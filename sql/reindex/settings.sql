-- If the client is killed, the server stops the rebuild, and the next run drops what it left.
SELECT
    set_config('statement_timeout', :'timeout_ms', false) AS timeout,
    (
        SELECT set_config(name, '1000', false) FROM pg_settings
        WHERE name = 'client_connection_check_interval' AND version() !~ 'Visual C|mingw|windows'
    ) AS watch_client

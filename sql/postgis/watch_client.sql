-- Makes the server drop the work of a client that is killed. PostgreSQL 13 has no such setting.
SELECT set_config(name, '1000', :'is_local') FROM pg_settings WHERE name = 'client_connection_check_interval'

SELECT set_config('statement_timeout', :'timeout_ms', false) AS timeout

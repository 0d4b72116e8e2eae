SELECT
    set_config('search_path', 'spatial_health', true) AS search_path,
    set_config('lock_timeout', :'timeout_ms', true) AS lock_timeout,
    set_config('statement_timeout', :'timeout_ms', true) AS statement_timeout,
    set_config('extra_float_digits', '3', true) AS float_digits,
    -- A client that hangs while it has the write lock must not stop every other gate.
    set_config('idle_in_transaction_session_timeout', :'timeout_ms', true) AS idle_timeout

-- Settings for the check's transaction alone, so that nothing outlives it behind a pooler.
-- Returns the schema of PostGIS, or NULL where it is not installed.
WITH postgis AS (
    SELECT extnamespace::regnamespace::text AS schema FROM pg_extension WHERE extname = 'postgis'
)
SELECT
    (SELECT schema FROM postgis) AS postgis_schema,
    set_config('statement_timeout', :'statement_timeout_ms', true) AS statement_timeout,
    set_config('lock_timeout', :'lock_timeout_ms', true) AS lock_timeout,
    set_config(
        'search_path',
        concat_ws(', ', nullif(current_setting('search_path'), ''), (SELECT schema FROM postgis)),
        true
    ) AS search_path,
    -- Expectations compare values as text, and rules are read as the standard has it.
    set_config('DateStyle', 'ISO', true) AS date_style,
    set_config('IntervalStyle', 'postgres', true) AS interval_style,
    set_config('bytea_output', 'hex', true) AS bytea_output,
    set_config('standard_conforming_strings', 'on', true) AS standard_strings,
    -- The ledger knows a table by its name as the server writes it.
    set_config('quote_all_identifiers', 'off', true) AS quoting,
    -- Coordinates and values reach the client as text, and must keep every digit.
    set_config('extra_float_digits', '3', true) AS float_digits,
    -- Room for the scan's groups, some tens of thousands, which would otherwise spill to disk.
    set_config('work_mem', greatest(pg_size_bytes(current_setting('work_mem')), 64 << 20) / 1024 || 'kB', true) AS work_mem,
    -- PostGIS declares costs so high that every scan would be compiled, for no gain.
    set_config('jit', 'off', true) AS jit,
    -- The planner expects a group per row from profile.sql, and would sort the batch on disk.
    set_config('enable_sort', 'off', true) AS enable_sort

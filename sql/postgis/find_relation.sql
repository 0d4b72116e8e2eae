-- The tables and views that a name may mean: read as SQL (`parsed`), or letter for letter (`name`).
SELECT
    c.oid::bigint AS oid,
    n.nspname AS schema,
    c.relname AS name,
    c.oid::regclass::text AS label,
    c.relkind::text AS kind,
    row_security_active(c.oid) AS row_security
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND (
        c.oid = to_regclass(:'parsed')
        OR (c.relname = :'name'::text AND pg_table_is_visible(c.oid))
        OR n.nspname || '.' || c.relname = :'name'::text
    )

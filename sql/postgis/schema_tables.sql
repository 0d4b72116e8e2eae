-- The tables and views of the schema that a name means, letter for letter or as SQL reads it.
-- Partitions are read through their table, and an extension's tables are its own.
WITH schema AS (
    SELECT oid, nspname FROM pg_namespace
    WHERE nspname = :'name'::text OR oid = to_regnamespace(:'parsed')
    ORDER BY nspname = :'name'::text DESC
    LIMIT 1
)
SELECT
    nspname AS schema,
    quote_ident(nspname) AS label,
    c.relname AS name,
    quote_ident(nspname) || '.' || quote_ident(c.relname) AS table,
    c.relkind IN ('v', 'm') AS is_view
FROM schema
LEFT JOIN pg_class AS c ON c.relnamespace = schema.oid
    AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND NOT c.relispartition
    AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
    )
ORDER BY c.relname

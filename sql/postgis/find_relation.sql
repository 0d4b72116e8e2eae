-- The tables and views that a name may mean: read as SQL (`parsed`), or letter for letter (`name`).
SELECT
    c.oid::bigint AS oid,
    n.nspname AS schema,
    c.relname AS name,
    c.oid::regclass::text AS label,
    c.relkind::text AS kind,
    -- Unless a policy lets this role see every row, and none restricts that.
    row_security_active(c.oid) AND (
        SELECT bool_or(polpermissive AND is_true) AND bool_and(polpermissive OR is_true) IS NOT FALSE
        FROM pg_policy, LATERAL (SELECT pg_get_expr(polqual, polrelid) = 'true' AS is_true) AS own
        WHERE polrelid = c.oid AND polcmd IN ('r', '*') AND EXISTS (
            SELECT FROM unnest(polroles) AS role
            WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END
        )
    ) IS NOT TRUE AS row_security
FROM pg_class AS c
JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND (
        c.oid = to_regclass(:'parsed')
        OR (c.relname = :'name'::text AND pg_table_is_visible(c.oid))
        OR n.nspname || '.' || c.relname = :'name'::text
    )

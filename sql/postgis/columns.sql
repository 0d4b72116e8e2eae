-- A relation's columns, with domains resolved to the type beneath them.
WITH RECURSIVE typed AS (
    SELECT attnum, atttypid AS type, atttypmod AS modifier FROM pg_attribute WHERE attrelid = :'relation'::bigint::oid
    UNION ALL
    SELECT attnum, typbasetype, typtypmod FROM typed JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd'
),
-- The types that each column is made of. PostgreSQL 13 has no multiranges.
parts AS (
    SELECT attnum, type FROM typed
    UNION
    SELECT parts.attnum, part FROM parts JOIN pg_type AS t ON t.oid = parts.type, LATERAL (
        VALUES (t.typelem), (t.typbasetype)
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
        UNION ALL SELECT rngsubtype FROM pg_range AS r
        WHERE t.typcategory = 'R' AND t.oid IN (rngtypid, (to_json(r) ->> 'rngmultitypid')::oid)
    ) AS own (part)
)
SELECT
    a.attname AS name,
    t.typname AS type,
    format_type(a.atttypid, a.atttypmod) AS declared_type,
    t.typcategory::text AS category,
    format_type(t.oid, typed.modifier) ~ '\((?!Geometry[ZM]*[,)])' AS of_one_type,
    -- String literals are removed first, or DEFAULT 'localtime' would count.
    a.attidentity <> '' OR regexp_replace(coalesce(pg_get_expr(d.adbin, d.adrelid), ''), '''[^'']*''', '', 'g')
        ~* 'nextval\(|now\(|current_(date|time)|(clock|statement|transaction)_timestamp\(|localtime|uuid\w*\(' AS generated,
    current_setting('TimeZone') NOT IN ('UTC', 'Etc/UTC')
        AND a.attnum IN (SELECT attnum FROM parts WHERE type = 'timestamptz'::regtype) AS zoned,
    has_column_privilege(a.attrelid, a.attnum, 'SELECT') AS readable,
    EXISTS (
        SELECT FROM pg_index AS i
        WHERE i.indrelid = a.attrelid AND i.indisprimary AND a.attnum = ANY (i.indkey[0 : i.indnkeyatts - 1])
    ) AS in_primary_key
FROM pg_attribute AS a
JOIN typed USING (attnum)
JOIN pg_type AS t ON t.oid = typed.type AND t.typtype <> 'd'
LEFT JOIN pg_attrdef AS d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
WHERE a.attrelid = :'relation'::bigint::oid AND NOT a.attisdropped
    AND (a.attnum > 0 OR a.attname = 'ctid')
ORDER BY a.attnum

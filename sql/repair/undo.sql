-- Puts the originals back in the rows that still have their repair. Twin rows pair off in order.
WITH saved AS (
    SELECT ctid AS entry, row_key, original, repaired,
        row_number() OVER (PARTITION BY row_key, repaired) AS twin
    FROM spatial_health.repair_backups
    WHERE repair_id = :'repair_id'
),

present AS (
    SELECT *, row_number() OVER (PARTITION BY row_key, repaired) AS twin
    FROM (
        SELECT tableoid AS partition, ctid AS place, ROW(:key)::text AS row_key,
            ST_AsEWKB(:"geometry_column"::geometry) AS repaired
        FROM :relation AS target
        WHERE ROW(:key)::text IN (SELECT row_key FROM saved)
    ) AS candidates
),

matched AS (SELECT * FROM saved JOIN present USING (row_key, repaired, twin)),

restored AS (
    UPDATE :relation AS target
    -- As text: ST_GeomFromEWKB would refuse an unclosed ring.
    SET :"geometry_column" = encode(matched.original, 'hex')::geometry
    FROM matched
    WHERE :'apply'::boolean AND target.tableoid = matched.partition AND target.ctid = matched.place
    RETURNING matched.entry, ROW(:key)::text AS row_key
)

-- The key is NULL for a row that was not updated.
SELECT entry::text, restored.row_key FROM matched LEFT JOIN restored USING (entry)

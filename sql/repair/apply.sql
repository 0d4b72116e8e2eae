WITH plan AS (:plan),

changed AS (
    UPDATE :relation AS target
    SET :"geometry_column" = plan.valid
    FROM plan
    WHERE plan.left_for IS NULL AND target.tableoid = plan.partition AND target.ctid = plan.place
    RETURNING ROW(:key)::text AS row_key, plan.g AS original, target.:"geometry_column"::geometry AS repaired
),

saved AS (
    INSERT INTO spatial_health.repair_backups
        (repair_id, relation, geometry_column, batch_id, key_columns, row_key, original, repaired)
    SELECT :'repair_id', :'table', :'column', :'batch', :'key_columns'::text[],
        row_key, ST_AsEWKB(original), ST_AsEWKB(repaired)
    FROM changed
)

SELECT id, finding, left_for, area_change, GeometryType(valid) AS new_type, g IS NULL AS missing
FROM plan
ORDER BY length(id), id

-- Stores some repairs, and saves the originals. Gives the numbers of the rows that did change,
-- since a trigger or a policy may refuse an update without an error.
WITH repairs AS (
    SELECT *
    FROM unnest(
        :'numbers'::int[], :'partitions'::bigint[], :'positions'::text[], :'geometries'::bytea[]
    ) AS given (number, partition, position, wkb)
),

originals AS MATERIALIZED (
    SELECT repairs.*, target.:"geometry_column"::geometry AS original
    FROM repairs
    JOIN :relation AS target
        ON target.ctid = repairs.position::tid AND target.tableoid::bigint = repairs.partition
),

updated AS (
    UPDATE :relation AS target
    SET :"geometry_column" = ST_GeomFromWKB(originals.wkb, ST_SRID(originals.original))
    FROM originals
    WHERE target.ctid = originals.position::tid AND target.tableoid::bigint = originals.partition
    RETURNING originals.number, ROW(:key)::text AS row_key,
        ST_AsEWKB(originals.original) AS original,
        ST_AsEWKB(target.:"geometry_column"::geometry) AS repaired
),

changed AS (SELECT * FROM updated WHERE repaired IS DISTINCT FROM original),

saved AS (
    INSERT INTO spatial_health.repair_backups
        (repair_id, relation, geometry_column, batch_id, key_columns, row_key, original, repaired)
    SELECT :'repair_id', :'table', :'column', :'batch', :'key_columns'::text[],
        row_key, original, repaired
    FROM changed
)

SELECT number FROM changed

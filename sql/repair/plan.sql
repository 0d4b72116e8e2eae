-- The rows that the check counts as bad, and those that it leaves for the client to judge.
WITH measured AS (
    SELECT
        tableoid::bigint AS partition, ctid::text AS position, (:row_id)::text AS id,
        :geometry AS geometry,
        ST_GeometryType(:geometry) COLLATE "C" AS type,
        Box3D(:geometry) AS box,
        :finding AS finding,
        :undecided IS NOT NULL AS undecided
    FROM :relation
    WHERE :filter
    OFFSET 0
),

boxed AS (
    SELECT *, ST_XMin(box) AS xmin, ST_YMin(box) AS ymin, ST_XMax(box) AS xmax, ST_YMax(box) AS ymax
    FROM measured
),

placed AS (SELECT *, :place AS place FROM boxed)

SELECT partition, position, id, type, place, finding, undecided, ST_AsBinary(geometry) AS wkb
FROM placed
WHERE undecided OR :is_bad
ORDER BY length(id), id

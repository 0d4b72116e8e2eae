-- A batch's invalid rows, what ST_MakeValid makes of each, and why some must be left.
WITH invalid AS MATERIALIZED (
    SELECT *
    FROM (
        SELECT tableoid AS partition, ctid AS place, (:row_id)::text AS id, :"geometry_column"::geometry AS g
        FROM :relation
        WHERE :filter
    ) AS batch,
    LATERAL (
        SELECT ST_GeometryType(g) ~ '^ST_(Multi)?(Point|LineString|Polygon)$'
            OR (ST_GeometryType(g) = 'ST_GeometryCollection' AND ST_AsText(g, 0) !~ 'CURVE|CIRC|SURFACE|TIN|TRIANGLE')
            AS plain
    ) AS kind
    WHERE CASE WHEN plain THEN ST_IsEmpty(g) OR NOT ST_IsValid(g, 0) OR ST_XMax(g) = 'NaN' ELSE g IS NULL END
),

mended AS MATERIALIZED (
    SELECT *, CASE
        WHEN ST_IsEmpty(g) OR ST_XMax(g) = 'NaN' OR NOT ST_IsValid(ST_Points(g), 0) THEN NULL
        WHEN ST_GeometryType(g) = 'ST_GeometryCollection' THEN ST_MakeValid(g)
        -- Drops what has collapsed, such as a spike of no width.
        ELSE ST_CollectionExtract(ST_MakeValid(g), ST_Dimension(g) + 1)
    END AS valid
    FROM invalid
),

fitted AS MATERIALIZED (
    SELECT partition, place, id, g, ST_IsValidReason(g) AS finding, CASE
        WHEN GeometryType(g) LIKE 'MULTI%' THEN ST_Multi(valid)
        WHEN ST_NumGeometries(valid) = 1 AND GeometryType(valid) LIKE 'MULTI%' THEN ST_GeometryN(valid, 1)
        ELSE valid
    END AS valid
    FROM mended
)

SELECT partition, place, id, g, valid, finding, area_change, CASE
    WHEN valid IS NULL THEN 'no_coordinates'
    WHEN ST_IsEmpty(valid) THEN 'collapses'
    WHEN :'spherical'::boolean AND greatest(ST_XMax(g) - ST_XMin(g), ST_YMax(g) - ST_YMin(g)) > 1 THEN 'spherical'
    WHEN ST_Zmflag(valid) <> ST_Zmflag(g) THEN 'loses_measures'
    WHEN :'typed'::boolean AND GeometryType(valid) <> GeometryType(g) THEN 'type'
    WHEN area_change > :'max_area_change'::float8 THEN 'area'
END AS left_for
FROM fitted,
LATERAL (
    SELECT CASE
        -- An unclosed ring has no area to compare. Closing it, and no more, changes nothing.
        WHEN finding LIKE '%closed%' THEN (ST_NPoints(valid) > ST_NPoints(g) + ST_NRings(g)
            OR ST_NRings(valid) <> ST_NRings(g))::int
        ELSE coalesce(abs(ST_Area(valid) - ST_Area(g)) / nullif(greatest(ST_Area(valid), abs(ST_Area(g))), 0), 0)
    END AS area_change
) AS measure

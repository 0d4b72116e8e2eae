-- Profiles a batch in one scan. spatial_health/sources/geometry/profiler.py does the same for files.
--
--   psql -v relation=parcels -v geometry_column=geom -v row_id=id -v "filter=true" \
--        -v spherical=false -v assume_srid=0 -v frame_srid=0 -v checksum=false \
--        -v offenders=10 -f profile.sql
--
-- Gives a row per SRID, type and finding. Each of the first offenders has a row of its own, and
-- so has each geometry that PostGIS cannot judge, which goes to the client as `undecided`.
WITH measured AS (
    SELECT
        format('%20s', row_id) COLLATE "C" AS row_id,
        ST_SRID(g) AS srid,
        ST_GeometryType(g) COLLATE "C" AS type,
        Box3D(g) AS box,
        CASE WHEN :'checksum'::boolean THEN geometry_hash(g) END AS checksum,
        -- ST_IsValidReason, unlike ST_IsValid, sends no notice for each bad row.
        nullif(CASE
            WHEN plain THEN ST_IsValidReason(g)
            WHEN troublesome THEN NULL
            -- The walls of a 3D surface have no area in plan, and GEOS raises on it.
            WHEN ST_GeometryType(g) IN ('ST_PolyhedralSurface', 'ST_Tin')
                THEN ST_IsValidReason(ST_Points(g))
            ELSE ST_IsValidReason(g)
        END COLLATE "C", 'Valid Geometry') AS finding,
        CASE
            WHEN NOT plain AND troublesome THEN ST_AsBinary(g)
            -- The rows that sphere.py's `in_doubt` picks.
            WHEN :'spherical'::boolean AND ST_Dimension(g) = 2 THEN CASE
                WHEN ST_XMax(g) - ST_XMin(g) > 180 THEN ST_AsBinary(g)
                WHEN greatest(ST_XMax(g) - ST_XMin(g), ST_YMax(g) - ST_YMin(g)) > 1
                    AND NOT ST_IsValid(g, 0) THEN ST_AsBinary(g)
            END
        END AS undecided,
        -- A geometry in pieces may lie at both ends of the x axis. Shrunk by 2^18 and shifted,
        -- its box gives the least x from 0 up and the greatest x below 0.
        CASE WHEN g && 'LINESTRING(0 -1e30, 0 1e30)'::geometry
            AND (:'spherical'::boolean OR ST_NumGeometries(g) > 1)
            THEN Box3D(ST_ShiftLongitude(ST_Scale(ST_Points(g), 2 ^ -18, 1)))
        END AS shifted,
        CASE WHEN reframe THEN Box3D(ST_Transform(labelled, :'frame_srid'::int)) END AS framed,
        CASE WHEN reframe THEN Box3D(
            ST_ShiftLongitude(ST_Scale(ST_Transform(labelled, :'frame_srid'::int), 2 ^ -18, 1))
        ) END AS framed_shifted
    FROM (
        SELECT (:row_id)::text AS row_id, :"geometry_column"::geometry AS g
        FROM :relation
        WHERE :filter
    ) AS batch,
    LATERAL (
        SELECT
            coalesce(nullif(ST_SRID(g), 0), :'assume_srid'::int) AS label,
            ST_GeometryType(g) COLLATE "C" IN (
                'ST_Polygon', 'ST_MultiPolygon', 'ST_Point', 'ST_LineString',
                'ST_MultiLineString', 'ST_MultiPoint'
            ) AS plain,
            -- What makes PostGIS raise in the other types, and so abort the scan: an empty or
            -- non-finite part, a ring of one point, an arc of two or four, a surface as a member.
            ST_AsText(ST_Force2D(g), 0) ~ (
                'EMPTY|NaN|Inf|.POLYHEDRALSURFACE|.TIN\(|(?<!POINT)\([^(),]*\)'
                || '|CIRCULARSTRING\([^,)]*,[^,)]*(,[^,)]*,[^,)]*)*\)'
            ) AS troublesome
    ) AS kind,
    LATERAL (
        SELECT
            ST_SetSRID(ST_Points(ST_CurveToLine(g)), label) AS labelled,
            :'frame_srid'::int <> 0 AND label NOT IN (0, :'frame_srid'::int)
                AND CASE
                    WHEN plain THEN ST_IsValid(ST_Points(g), 0) AND ST_XMax(g) <> 'NaN'
                    ELSE NOT troublesome
                END AS reframe
    ) AS frame
    -- Keeps each of the above from being computed again for every aggregate that uses it.
    -- Parallel workers still compute them, and pass up no geometry.
    OFFSET 0
),

boxed AS (
    SELECT
        *,
        ST_XMin(box) AS xmin, ST_YMin(box) AS ymin, ST_XMax(box) AS xmax, ST_YMax(box) AS ymax
    FROM measured
    OFFSET 0
),

-- Sound rows collapse into a few groups. Each bad row stays alone.
grouped AS (
    SELECT
        srid, type, finding, undecided,
        CASE
            WHEN box IS NULL THEN NULL
            WHEN xmin >= -180.000001 AND xmax <= 180.000001
                AND ymin >= -90.000001 AND ymax <= 90.000001 THEN 'in_degree_range'
            -- NaN is greater than every number here.
            WHEN least(xmin, ymin) > '-Infinity' AND greatest(xmin, ymin, xmax, ymax) < 'Infinity'
                THEN 'beyond_degree_range'
            WHEN type = 'ST_Point' AND xmin = 'NaN' AND ymin = 'NaN' THEN NULL
            ELSE 'non_finite'
        END COLLATE "C" AS place,
        CASE WHEN finding IS NOT NULL OR undecided IS NOT NULL OR box IS NULL
            OR NOT greatest(xmin, ymin, xmax, ymax) < 'Infinity' THEN row_id END AS bad_id,
        count(*) AS features,
        sum(checksum) AS checksum,
        min(row_id) AS first_id,
        min(xmin) AS xmin, min(ymin) AS ymin, max(xmax) AS xmax, max(ymax) AS ymax,
        max(CASE WHEN xmax < 0 THEN xmax WHEN xmin < 0 THEN
            coalesce((ST_XMax(shifted) - 360) * 2 ^ 18, 0) END) AS west_max,
        min(CASE WHEN xmin >= 0 THEN xmin WHEN xmax >= 0 THEN
            coalesce(ST_XMin(shifted) * 2 ^ 18, 0) END) AS east_min,
        ST_3DExtent(framed::geometry) AS framed,
        max(CASE WHEN ST_XMax(framed) < 0 THEN ST_XMax(framed) WHEN ST_XMin(framed) < 0 THEN
            (ST_XMax(framed_shifted) - 360) * 2 ^ 18 END) AS framed_west_max,
        min(CASE WHEN ST_XMin(framed) >= 0 THEN ST_XMin(framed) WHEN ST_XMax(framed) >= 0 THEN
            ST_XMin(framed_shifted) * 2 ^ 18 END) AS framed_east_min
    FROM boxed
    GROUP BY 1, 2, 3, 4, 5, 6
),

ranked AS (
    SELECT
        *,
        bad_id IS NOT NULL AND (
            undecided IS NOT NULL
            OR row_number() OVER (PARTITION BY undecided IS NULL ORDER BY bad_id) <= :'offenders'::int
        ) AS listed
    FROM grouped
)

SELECT
    srid, type, place, undecided, listed,
    CASE WHEN listed THEN finding ELSE split_part(finding, '[', 1) END AS finding,
    sum(features)::bigint AS features,
    sum(checksum)::bigint AS checksum,
    ltrim(min(first_id)) AS first_id,
    min(xmin) AS xmin, min(ymin) AS ymin, max(xmax) AS xmax, max(ymax) AS ymax,
    max(west_max) AS west_max, min(east_min) AS east_min,
    min(ST_XMin(framed)) AS framed_xmin, min(ST_YMin(framed)) AS framed_ymin,
    max(ST_XMax(framed)) AS framed_xmax, max(ST_YMax(framed)) AS framed_ymax,
    max(framed_west_max) AS framed_west_max, min(framed_east_min) AS framed_east_min
FROM ranked
GROUP BY 1, 2, 3, 4, 5, 6, CASE WHEN listed THEN bad_id END

-- Profiles a batch in one scan. Each measure in spatial_health/measures adds its own columns.
--
-- Gives rows of JSON, each with the number of the measure that it is for. The geometries that
-- PostGIS cannot judge are `undecided`: they go to the client whole, under the number -1.
WITH measured AS (
    SELECT
        format(:'id_format'::text, (:row_id)::text) COLLATE "C" AS row_id,
        ST_SRID(:geometry) AS srid,
        ST_GeometryType(:geometry) COLLATE "C" AS type,
        Box3D(:geometry) AS box,
        :finding AS finding,
        :undecided AS undecided,
        :undecided_attributes AS undecided_attributes
        :facts
    FROM :relation
    WHERE :filter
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

placed AS (SELECT *, :place AS place FROM boxed OFFSET 0),

-- Grouped by the keys of all measures at once. Each measure then regroups this by its own.
grouped AS MATERIALIZED (
    SELECT
        undecided,
        undecided_attributes,
        srid,
        CASE WHEN undecided IS NOT NULL THEN row_id END AS undecided_id
        :keys,
        count(*) AS features
        :aggregates
    FROM placed
    GROUP BY :key_positions
)

SELECT -1 AS measure, json_build_object(
    'id', ltrim(undecided_id), 'srid', srid, 'features', features,
    'wkb', encode(undecided, 'hex'), 'attributes', undecided_attributes::json
) AS result
FROM grouped
WHERE undecided IS NOT NULL
:summaries

-- Profiles a batch in one scan. Each measure in spatial_health/measures adds its own columns.
--
-- Gives rows of JSON, each with the number of the measure that it is for. The geometries that
-- PostGIS cannot judge are `undecided`: they go to the client whole, under the number -1.
--
-- Each `:once` keeps the columns beside it from being computed again wherever they are used.
WITH grouped AS MATERIALIZED (
    -- Grouped by the keys of all measures at once. Each measure then regroups this by its own.
    SELECT
        undecided,
        count(*) AS features
        :keys
        :aggregates
    FROM (
        SELECT *, :place AS place, :x AS x, ymin / 2 + ymax / 2 AS y, :once AS once_placed
        FROM (
            SELECT
                *, ST_XMin(box) AS xmin, ST_YMin(box) AS ymin, ST_XMax(box) AS xmax, ST_YMax(box) AS ymax,
                :once AS once_boxed
            FROM (
                SELECT
                    :sortable_id AS row_id,
                    ST_SRID(:geometry) AS srid,
                    ST_GeometryType(:geometry) COLLATE "C" AS type,
                    Box3D(:geometry) AS box,
                    :finding AS finding,
                    CASE WHEN :undecided IS NOT NULL THEN json_build_object(
                        'id', (:row_id)::text, 'srid', ST_SRID(:geometry),
                        'wkb', encode(:undecided, 'hex'), 'attributes', :attributes
                    )::text END COLLATE "C" AS undecided,
                    :once AS once_measured
                    :facts
                FROM :relation
                WHERE :filter
            ) AS measured
        ) AS boxed
    ) AS placed
    GROUP BY :key_positions
)

SELECT -1 AS measure, json_build_object('row', undecided::json, 'features', features) AS result
FROM grouped
WHERE undecided IS NOT NULL
:summaries

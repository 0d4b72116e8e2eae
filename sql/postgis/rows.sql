-- The rows themselves, or a random share of them, for a diagnosis, a map or a list of offenders.
SELECT
    (:row_id)::text AS id,
    ST_SRID(:geometry) AS srid,
    ST_AsBinary(:geometry) AS wkb,
    :attributes AS attributes
FROM :relation
WHERE :filter AND (:'share'::float8 >= 1 OR random() < :'share'::float8)

-- The rows themselves, or some of them, for what cannot be done in the database.
SELECT * FROM (
    SELECT
        (:row_id)::text AS id,
        ST_SRID(:geometry) AS srid,
        ST_AsBinary(:geometry) AS wkb,
        :attributes AS attributes,
        :flags AS flags
    FROM :relation
    WHERE :filter
) AS own
-- A flag may need a window over all rows, so it is tested out here.
WHERE :flagged

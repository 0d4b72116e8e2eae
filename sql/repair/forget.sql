-- Deletes these backups, but only where the row has its original again: a trigger may have undone that.
WITH restored AS (
    SELECT * FROM unnest(:'entries'::text[], :'row_keys'::text[]) AS given (entry, row_key)
)

DELETE FROM spatial_health.repair_backups AS backup
USING restored
WHERE backup.ctid = restored.entry::tid AND (restored.row_key, backup.original) IN (
    SELECT ROW(:key)::text, ST_AsEWKB(target.:"geometry_column"::geometry)
    FROM :relation AS target
    WHERE ROW(:key)::text IN (SELECT row_key FROM restored)
)
RETURNING 1 AS forgotten

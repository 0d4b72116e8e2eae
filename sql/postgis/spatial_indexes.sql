-- The spatial indexes of some tables, with their usage. A table without one gives a row of NULLs.
-- A table's own idx_scan is of no use: it counts the scans of its btree indexes too.
SELECT
    t.oid::regclass::text AS table,
    greatest(t.reltuples::bigint, pg_stat_get_live_tuples(t.oid)) AS rows,
    pg_stat_get_numscans(t.oid) AS sequential_scans,
    spatial.indexrelid::regclass::text AS index,
    spatial.indisvalid AS valid,
    coalesce(pg_stat_get_numscans(spatial.indexrelid), 0) AS index_scans,
    -- This transaction's own scans are not yet in the counters. Its parallel workers' are.
    pg_stat_get_xact_numscans(t.oid) AS own_sequential_scans,
    coalesce(pg_stat_get_xact_numscans(spatial.indexrelid), 0) AS own_index_scans,
    current_setting('max_parallel_workers_per_gather')::int AS workers
FROM unnest(:'tables'::text[]) AS named
JOIN pg_class AS t ON t.oid = named::regclass
LEFT JOIN pg_index AS spatial ON spatial.indrelid = t.oid AND EXISTS (
    SELECT
    FROM pg_opclass AS class
    JOIN pg_am AS method ON method.oid = class.opcmethod
    JOIN pg_type AS indexed ON indexed.oid = class.opcintype
    WHERE class.oid = ANY (spatial.indclass)
        AND method.amname IN ('gist', 'spgist', 'brin')
        AND indexed.typname IN ('geometry', 'geography')
)
ORDER BY 1, 4

-- Keeps `spatial-health reindex` from starting on these tables until the check ends. It does not
-- wait: a concurrent rebuild waits for older snapshots, such as this one.
SELECT pg_try_advisory_xact_lock_shared(1936744820, named::regclass::oid::int) AS locked
FROM unnest(:'tables'::text[]) AS named

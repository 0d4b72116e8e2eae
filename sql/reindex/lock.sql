-- Waits for running checks of the table, and keeps new ones off it until the session ends.
-- sql/postgis/share_index_lock.sql is the other side.
SELECT pg_advisory_lock(1936744820, :'table'::text::regclass::oid::int)::text AS locked

-- A transaction otherwise keeps seeing the counters as it first read them.
SELECT pg_stat_clear_snapshot()::text AS cleared

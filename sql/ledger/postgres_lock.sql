-- The write lock. The number is "spatial" in ASCII.
SELECT pg_advisory_xact_lock(32493186259181932)::text AS locked

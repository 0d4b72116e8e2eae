-- The tables that this transaction has read, and that were truncated or rewritten after its snapshot
-- was taken. TRUNCATE is not MVCC-safe: to an older snapshot, the reloaded table looks empty.
SELECT c.oid::regclass::text AS label
FROM pg_locks AS l JOIN pg_class AS c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND c.relkind IN ('r', 'm') AND c.relfilenode <> 0
    AND c.relfilenode <> pg_relation_filenode(c.oid)

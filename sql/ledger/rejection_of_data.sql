-- The latest standing rejection of a run's data, in its own batch or in another.
SELECT d.id, d.decided_by, (SELECT login FROM decisions WHERE id = d.id) AS login, d.reason, d.decided_at, r.batch_id
FROM runs AS own
JOIN runs AS r ON r.dataset = own.dataset AND r.fingerprint = own.fingerprint
    AND coalesce(r.content, own.content) = own.content
JOIN standing_decisions AS d ON d.run_id = r.id
WHERE own.id = :'id' AND d.kind = 'rejected'
ORDER BY d.id DESC
LIMIT 1

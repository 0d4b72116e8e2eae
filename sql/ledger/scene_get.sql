-- The run's own, or else the latest that was drawn of the same geometries.
SELECT s.scene
FROM runs AS own
JOIN runs AS r ON r.dataset = own.dataset AND r.fingerprint = own.fingerprint
JOIN scenes AS s ON s.run_id = r.id
WHERE own.id = :'id'
ORDER BY r.id = own.id DESC, r.id DESC
LIMIT 1

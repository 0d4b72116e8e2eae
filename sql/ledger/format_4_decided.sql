SELECT r.id, r.dataset, r.rejection, r.rejected_run, l.released_by, l.reason, l.released_at
FROM runs AS r LEFT JOIN releases AS l ON l.run_id = r.id
WHERE l.run_id IS NOT NULL OR r.rejected_run = r.id
ORDER BY r.id

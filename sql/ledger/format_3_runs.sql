SELECT r.id, r.report, r.held_under, r.in_baseline, p.profile
FROM runs AS r LEFT JOIN profiles AS p ON p.run_id = r.id
WHERE r.id > :'after'
ORDER BY r.id
LIMIT 200

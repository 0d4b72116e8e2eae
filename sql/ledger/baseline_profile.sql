SELECT CASE WHEN p.profile IS NULL THEN r.report END AS report, p.profile
FROM runs AS r LEFT JOIN layer_profiles AS p ON p.run_id = r.id AND p.layer = :'layer'
WHERE r.id = :'id'

SELECT name FROM (SELECT name FROM datasets UNION SELECT dataset FROM baselines) AS known
WHERE name = :'dataset' OR :'dataset' = ''
ORDER BY name

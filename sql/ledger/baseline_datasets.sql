-- A retired dataset is found by its name, but is not listed.
SELECT name FROM (
    SELECT name FROM datasets
    UNION SELECT dataset FROM baselines
    UNION SELECT dataset FROM runs WHERE id = (SELECT max(id) FROM runs WHERE dataset = :'dataset')
) AS known
WHERE name = :'dataset' OR :'dataset' = ''
ORDER BY name

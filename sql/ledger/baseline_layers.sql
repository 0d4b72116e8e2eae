SELECT DISTINCT a.layer FROM accepted AS a JOIN runs AS r ON r.id = a.run_id
WHERE a.dataset = :'dataset' AND r.in_baseline = 1
ORDER BY a.layer

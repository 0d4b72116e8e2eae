SELECT s.rate, s.summary, p.profile, b.baseline
FROM layer_summaries AS s
LEFT JOIN layer_profiles AS p ON p.run_id = s.run_id AND p.layer = s.layer
LEFT JOIN baselines AS b ON b.dataset = s.dataset AND s.run_id = 0
WHERE s.dataset = :'dataset' AND s.layer = :'layer' AND s.run_id = :'run_id'

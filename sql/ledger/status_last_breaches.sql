SELECT check_name, metric, max(recorded_at) AS at
FROM breaches
WHERE dataset = :'dataset'
GROUP BY check_name, metric

INSERT INTO baselines (dataset, baseline) VALUES (:'dataset', :'baseline')
ON CONFLICT (dataset) DO UPDATE SET baseline = excluded.baseline

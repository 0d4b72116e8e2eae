SELECT dataset, baseline FROM baselines WHERE dataset = :'dataset' OR :'dataset' = '' ORDER BY dataset

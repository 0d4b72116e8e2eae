SELECT dataset, baseline FROM baselines ORDER BY dataset

SELECT baseline FROM baselines WHERE dataset = :'dataset'

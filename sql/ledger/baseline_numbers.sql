SELECT id, numbers FROM runs WHERE dataset = :'dataset' AND in_baseline = 1 AND numbers IS NOT NULL

UPDATE runs SET numbers = NULL
WHERE dataset = :'dataset' AND in_baseline = 1 AND numbers IS NOT NULL AND batch_number <= :'batch_number'

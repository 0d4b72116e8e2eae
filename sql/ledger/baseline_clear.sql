UPDATE runs SET in_baseline = 0 WHERE dataset = :'dataset' AND in_baseline = 1

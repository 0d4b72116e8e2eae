-- Only the last judgement of an item can be in the baseline.
UPDATE runs SET in_baseline = 0
WHERE dataset = :'dataset' AND batch_number = :'batch_number' AND item = :'item' AND in_baseline = 1

SELECT report FROM runs WHERE dataset = :'dataset' AND batch_number = :'batch_number' AND latest = 1

SELECT id, subject FROM notices WHERE receiver = :'receiver' AND dataset = :'dataset' ORDER BY id DESC LIMIT 1

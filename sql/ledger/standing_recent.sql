SELECT id, batch_id, verdict, state FROM runs WHERE dataset = :'dataset' ORDER BY id DESC LIMIT :'limit'

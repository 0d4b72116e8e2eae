SELECT id, report FROM runs WHERE dataset = :'dataset' AND content = :'content' ORDER BY id DESC

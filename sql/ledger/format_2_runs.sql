SELECT id, report FROM runs WHERE id > :'after' ORDER BY id LIMIT 500

UPDATE decisions SET once = 1 WHERE id = :'id'

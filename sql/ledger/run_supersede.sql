UPDATE runs SET latest = 0 WHERE id = :'id'

UPDATE runs SET content = NULL WHERE id = :'id'

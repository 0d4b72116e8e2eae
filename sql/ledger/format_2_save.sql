UPDATE runs SET report = :'report' WHERE id = :'id'

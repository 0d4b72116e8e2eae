UPDATE runs SET report = :'report', held_under = :'held_under' WHERE id = :'id'

UPDATE runs SET numbers = :'numbers', held_under = :'held_under' WHERE id = :'id'

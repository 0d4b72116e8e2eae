SELECT once FROM decisions WHERE id = :'id'

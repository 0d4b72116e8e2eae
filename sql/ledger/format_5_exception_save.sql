UPDATE exceptions SET row_key = :'key' WHERE id = :'id'

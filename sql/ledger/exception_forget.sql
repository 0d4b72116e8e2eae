UPDATE exceptions SET forgotten_by = :'by', forgotten_at = :'now' WHERE id = :'id'

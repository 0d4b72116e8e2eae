UPDATE notices SET message = NULL WHERE id = :'id'

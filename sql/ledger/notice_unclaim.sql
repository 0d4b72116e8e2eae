UPDATE notices SET claimed_at = 0 WHERE id = :'id'

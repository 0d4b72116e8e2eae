UPDATE notices SET claimed_at = 0, failed_at = coalesce(failed_at, :'failed_at') WHERE id = :'id'

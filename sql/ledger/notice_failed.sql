UPDATE notices SET claimed_at = 0, failed_at = coalesce(failed_at, :'now') WHERE id = :'id'

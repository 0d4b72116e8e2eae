UPDATE notices SET claimed_at = :'now'
WHERE receiver = :'receiver' AND message IS NOT NULL AND claimed_at < :'abandoned_before'
RETURNING id, message, failed_at

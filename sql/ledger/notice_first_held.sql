-- The first run of the same batch in the same state. All such items share one message.
SELECT min(other.id) AS id
FROM runs AS r
JOIN runs AS other ON other.dataset = r.dataset AND other.batch_number = r.batch_number
    AND other.state = r.state AND other.latest = 1
WHERE r.id = :'id'

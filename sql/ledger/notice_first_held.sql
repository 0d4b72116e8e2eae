-- Of the items of a run's batch that stand as it does, the first run. One message is for them all.
SELECT min(other.id) AS id
FROM runs AS r
JOIN runs AS other ON other.dataset = r.dataset AND other.batch_number = r.batch_number
    AND other.state = r.state AND other.latest = 1
WHERE r.id = :'id'

-- The run of this data that was judged or decided on last.
-- An older run has hashed less of the data, so its acceptance ends with a later one of these coordinates.
SELECT r.id, r.in_baseline
FROM runs AS r LEFT JOIN decisions AS d ON d.id = r.decision_id
WHERE r.dataset = :'dataset' AND r.coordinates = :'coordinates'
    AND (r.content = :'content' OR (r.content = :'former_content' AND r.id <= :'last_older_run'))
    AND (r.batch_id = :'batch_id' OR :'batch_id' = '')
    AND (r.content = :'content' OR r.in_baseline = 0 OR :'batch_id' <> '' OR NOT EXISTS (
        SELECT 1 FROM runs AS later
        WHERE later.dataset = r.dataset AND later.id > r.id
            AND later.coordinates = r.coordinates AND later.in_baseline = 1
    ))
ORDER BY CASE WHEN d.decided_at > r.judged_at THEN d.decided_at ELSE r.judged_at END DESC, r.id DESC
LIMIT 1

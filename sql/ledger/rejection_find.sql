-- A rejection of format 1's run knows only the geometries, so it covers any attributes.
-- Data that is read with other options has other hashes. It counts as the rejected data if it has
-- the same coordinates, until a run with the first options has shown that the data changed.
SELECT r.id, r.batch_id, r.rejection, r.read_with, r.report
FROM runs AS r
WHERE r.dataset = :'dataset' AND r.rejected_run = r.id
    AND (:'features' > 0 OR r.batch_id = :'batch_id')
    AND (
        (r.fingerprint = :'fingerprint' AND (r.content = :'content' OR r.content IS NULL))
        OR (r.coordinates = :'coordinates' AND r.read_with <> :'read_with' AND NOT EXISTS (
            SELECT 1 FROM runs AS later
            WHERE later.dataset = r.dataset AND later.id > r.id AND later.rejection IS NULL
                AND later.coordinates = r.coordinates AND later.read_with = r.read_with
        ))
    )
ORDER BY CASE WHEN r.fingerprint = :'fingerprint' AND r.content = :'content' THEN 0 ELSE 1 END, r.id
LIMIT 1

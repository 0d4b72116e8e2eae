-- The standing decisions on this data, in any batch, with the runs that they were made on.
-- Data that is read with other options has other hashes. It counts as rejected data if it has the
-- same coordinates, until a run with the first options has shown that the data changed.
SELECT d.id, d.kind, d.decided_by, d.reason, d.decided_at,
    r.batch_id, r.batch_number, r.item, r.content, r.read_with, r.held_under, r.report
FROM standing_decisions AS d JOIN runs AS r ON r.id = d.run_id
WHERE d.dataset = :'dataset' AND (
    (r.fingerprint = :'fingerprint' AND (r.content = :'content' OR r.content IS NULL))
    OR (d.kind = 'rejected' AND r.coordinates = :'coordinates' AND r.read_with <> :'read_with' AND NOT EXISTS (
        SELECT 1 FROM runs AS later
        WHERE later.dataset = r.dataset AND later.id > r.id
            AND later.coordinates = r.coordinates AND later.read_with = r.read_with
            AND (later.fingerprint <> r.fingerprint OR later.content <> r.content)
    ))
)
ORDER BY d.id

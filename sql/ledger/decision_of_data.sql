-- The standing decisions on this data, in any batch, with the runs that they were made on.
-- A rejection that knows only the geometries lasts until a person releases a batch that has them.
-- Data that is read with other options has other hashes. It counts as rejected data if it has the
-- same coordinates, until a run with the first options has shown that the data changed.
SELECT d.id, d.kind, d.decided_by, (SELECT login FROM decisions WHERE id = d.id) AS login, d.reason, d.decided_at,
    r.batch_id, r.batch_number, r.item, r.content, r.read_with, r.held_under, r.report
FROM standing_decisions AS d JOIN runs AS r ON r.id = d.run_id
WHERE d.dataset = :'dataset' AND (
    (r.fingerprint = :'fingerprint'
        AND (r.content = :'content' OR (r.content = :'former_content' AND r.id <= :'last_older_run')))
    OR (r.fingerprint = :'fingerprint' AND r.content IS NULL AND NOT EXISTS (
        SELECT 1 FROM decisions AS later JOIN runs AS seen ON seen.id = later.run_id
        WHERE d.kind = 'rejected' AND later.id > d.id AND later.kind = 'released'
            AND seen.dataset = r.dataset AND seen.fingerprint = r.fingerprint
    ))
    OR (d.kind = 'rejected' AND r.coordinates = :'coordinates' AND r.read_with <> :'read_with' AND NOT EXISTS (
        SELECT 1 FROM runs AS later
        WHERE later.dataset = r.dataset AND later.id > r.id
            AND later.coordinates = r.coordinates AND later.read_with = r.read_with
            AND (later.fingerprint <> r.fingerprint OR later.content <> r.content)
    ))
)
ORDER BY d.id

-- The last judgement of these geometries, the last one of them with these very attributes, and the
-- last one of that in this item of this batch. They differ if other data or batches came in between.
SELECT id, batch_number, item, content, state, verdict, held_under, report FROM runs WHERE id IN (
    (
        SELECT id FROM runs WHERE dataset = :'dataset' AND fingerprint = :'fingerprint'
        ORDER BY judged_at DESC, id DESC LIMIT 1
    ),
    (
        SELECT id FROM runs WHERE dataset = :'dataset' AND fingerprint = :'fingerprint'
            AND (content = :'content' OR (content = :'former_content' AND id <= :'last_older_run'))
        ORDER BY judged_at DESC, id DESC LIMIT 1
    ),
    (
        SELECT max(id) FROM runs
        WHERE dataset = :'dataset' AND batch_number = :'batch_number' AND item = :'item'
            AND fingerprint = :'fingerprint'
            AND (content = :'content' OR (content = :'former_content' AND id <= :'last_older_run') OR content IS NULL)
    )
)
ORDER BY judged_at, id

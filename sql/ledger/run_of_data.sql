-- Under any batch id: the last judgement of these geometries, and the last one of them with these
-- very attributes. The two differ if other attributes came in between.
SELECT held_under, report FROM runs WHERE id IN (
    (
        SELECT id FROM runs WHERE dataset = :'dataset' AND fingerprint = :'fingerprint'
        ORDER BY judged_at DESC, id DESC LIMIT 1
    ),
    (
        SELECT id FROM runs WHERE dataset = :'dataset' AND fingerprint = :'fingerprint' AND content = :'content'
        ORDER BY judged_at DESC, id DESC LIMIT 1
    )
)
ORDER BY judged_at, id

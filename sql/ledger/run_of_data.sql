-- The last judgement of these geometries, under any batch id.
SELECT held_under, report FROM runs WHERE id = (
    SELECT id FROM runs WHERE dataset = :'dataset' AND fingerprint = :'fingerprint'
    ORDER BY judged_at DESC, id DESC
    LIMIT 1
)

-- An item is in the baseline once. Other data that is held does not take the place of what passed.
-- The same data leaves it if it is held now, unless later batches would have nothing to compare with.
UPDATE runs SET in_baseline = 0
WHERE dataset = :'dataset' AND batch_number = :'batch_number' AND item = :'item' AND in_baseline = 1
    AND (
        CAST(:'accepted' AS integer) = 1
        OR (
            fingerprint = :'fingerprint' AND (content = :'content' OR content IS NULL)
            AND EXISTS (
                SELECT 1 FROM runs AS other
                WHERE other.dataset = runs.dataset AND other.in_baseline = 1 AND other.id <> runs.id
            )
        )
    )

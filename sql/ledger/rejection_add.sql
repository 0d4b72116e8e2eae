-- The same data may be held under other batch ids too. Empty batches are all alike, and are not.
UPDATE runs SET rejection = :'rejection', rejected_run = :'id'
WHERE id = :'id' OR (
    dataset = :'dataset' AND verdict = 'skip' AND rejection IS NULL AND :'features' > 0
    AND (fingerprint, content) = (SELECT fingerprint, content FROM runs WHERE id = :'id')
)

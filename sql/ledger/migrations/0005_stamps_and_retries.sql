-- How `check --all` knows that a batch is still what it was.
CREATE TABLE stamps (
    dataset text NOT NULL,
    -- The date of an edition's files, or the id of a table's batch.
    batch text NOT NULL,
    -- The run that judged it. 0 for the archive, which was there before the first run.
    run_id bigint NOT NULL,
    -- Hashes, with spaces between them.
    stamps text NOT NULL,
    PRIMARY KEY (dataset, batch)
);

-- When its receiver first failed to take it.
ALTER TABLE notices ADD COLUMN failed_at double precision;

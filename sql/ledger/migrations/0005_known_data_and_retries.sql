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

-- Of a run that was held, as JSON: how its data was stored, and hashes of it that no format changes.
ALTER TABLE runs ADD COLUMN portable text;
CREATE INDEX runs_with_portable ON runs (dataset, id) WHERE portable IS NOT NULL;

-- Whether a release is for its batch alone, so that nothing is learned from it.
ALTER TABLE decisions ADD COLUMN once integer NOT NULL DEFAULT 0;

-- The login under which it was made, whatever name was given. NULL in Airflow, which has its own.
ALTER TABLE decisions ADD COLUMN login text;

-- Decisions that took accepted batches out of a baseline, or put them back. Rows are only ever added.
CREATE TABLE baseline_decisions (
    id bigint PRIMARY KEY,
    dataset text NOT NULL,
    -- 'forgotten', 'reset' or 'restored'.
    kind text NOT NULL,
    batch_id text,
    -- JSON.
    run_ids text NOT NULL,
    undoes bigint,
    decided_by text NOT NULL,
    login text,
    reason text NOT NULL,
    decided_at double precision NOT NULL
);

ALTER TABLE datasets ADD COLUMN owner text;
-- An ISO date, if its data has been the same for far longer than it ever was.
ALTER TABLE datasets ADD COLUMN unchanged_since text;

-- spatial_health/ledger/format_5.py turns the row summaries into kept editions, and drops them.

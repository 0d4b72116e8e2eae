-- A run's profile, row summaries and numbers are kept by layer. The layer is '' for a run of one
-- layer. For a delivery it is each layer's name in lower case, and 'ALL' for the whole.

-- What an accepted run adds to the baseline of one layer.
CREATE TABLE accepted (
    run_id bigint NOT NULL REFERENCES runs (id),
    layer text NOT NULL,
    dataset text NOT NULL,
    -- JSON: where its rows lie.
    outline text NOT NULL,
    -- JSON: the numbers that later limits follow. NULL once it is too old to count.
    numbers text,
    -- Whether it differed too much from earlier data. Small steps add up from there.
    unusual integer NOT NULL,
    PRIMARY KEY (run_id, layer)
);
CREATE INDEX accepted_by_layer ON accepted (dataset, layer);
INSERT INTO accepted SELECT id, '', dataset, outline, numbers, unusual FROM runs WHERE in_baseline = 1;
ALTER TABLE runs DROP COLUMN outline;
ALTER TABLE runs DROP COLUMN numbers;
ALTER TABLE runs DROP COLUMN unusual;

-- SQLite cannot change a key, so these two are copied.
CREATE TABLE layer_profiles (
    run_id bigint NOT NULL REFERENCES runs (id),
    layer text NOT NULL,
    dataset text NOT NULL,
    profile text NOT NULL,
    PRIMARY KEY (run_id, layer)
);
CREATE INDEX layer_profiles_by_dataset ON layer_profiles (dataset, layer);
INSERT INTO layer_profiles SELECT run_id, '', dataset, profile FROM profiles;
DROP TABLE profiles;

CREATE TABLE layer_summaries (
    dataset text NOT NULL,
    layer text NOT NULL,
    run_id bigint NOT NULL,
    rate double precision NOT NULL,
    row_count bigint NOT NULL,
    summary bytea NOT NULL,
    PRIMARY KEY (dataset, layer, run_id)
);
INSERT INTO layer_summaries SELECT dataset, '', run_id, rate, row_count, summary FROM summaries;
DROP TABLE summaries;

-- JSON: every offending row of a held run, in case they are released as exceptions.
CREATE TABLE offending_rows (
    run_id bigint PRIMARY KEY REFERENCES runs (id),
    dataset text NOT NULL,
    listed text NOT NULL
);

-- The rows that a release has made known. They count again once that release is undone.
CREATE TABLE exceptions (
    id bigint PRIMARY KEY,
    decision_id bigint NOT NULL REFERENCES decisions (id),
    dataset text NOT NULL,
    layer text NOT NULL,
    check_name text NOT NULL,
    -- A hash of what makes the row offend.
    row_key text NOT NULL,
    -- JSON: its id, its reason and its place.
    offender text NOT NULL,
    forgotten_by text,
    forgotten_at double precision
);
CREATE INDEX exceptions_by_dataset ON exceptions (dataset, layer);

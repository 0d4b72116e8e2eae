-- The ledger's statements run unchanged on PostgreSQL and SQLite. Times are seconds since 1970,
-- and flags are 0 or 1. Ids are given out under the ledger's write lock.

-- One judgement of one item (a table's batch, or a file) of a batch.
CREATE TABLE runs (
    id bigint PRIMARY KEY,
    dataset text NOT NULL,
    batch_id text NOT NULL,
    item text NOT NULL,
    -- The dataset's batches, numbered in order of arrival. The items of a batch share a number.
    batch_number bigint NOT NULL,
    fingerprint text NOT NULL,
    verdict text NOT NULL,
    -- Whether no later run has judged the same item of the same batch.
    latest integer NOT NULL,
    in_baseline integer NOT NULL,
    recorded_at double precision NOT NULL,
    report text NOT NULL
);
CREATE INDEX runs_by_item ON runs (batch_id, dataset, item);
CREATE INDEX runs_by_number ON runs (dataset, batch_number);
CREATE INDEX runs_by_verdict ON runs (dataset, verdict);
CREATE INDEX runs_in_baseline ON runs (dataset, id) WHERE in_baseline = 1;
CREATE INDEX runs_in_quarantine ON runs (dataset, batch_id, id) WHERE latest = 1 AND verdict = 'skip';

-- What each run breached. The metric is empty where a breach has none, such as a damaged file.
CREATE TABLE breaches (
    run_id bigint NOT NULL REFERENCES runs (id),
    check_name text NOT NULL,
    metric text NOT NULL,
    dataset text NOT NULL,
    recorded_at double precision NOT NULL,
    PRIMARY KEY (run_id, check_name, metric)
);
CREATE INDEX breaches_by_dataset ON breaches (dataset, check_name, metric, recorded_at);

CREATE TABLE releases (
    run_id bigint PRIMARY KEY REFERENCES runs (id),
    released_by text NOT NULL,
    reason text NOT NULL,
    released_at double precision NOT NULL
);

CREATE TABLE datasets (
    name text PRIMARY KEY,
    last_run_at double precision NOT NULL,
    expected_interval double precision
);

CREATE TABLE baselines (
    dataset text PRIMARY KEY,
    baseline text NOT NULL
);

-- Scan counters. Under a dataset's name: other users' scans of the table, as of its last run.
-- Under the empty name: all the scans that gates have made of it.
CREATE TABLE scan_counts (
    dataset text NOT NULL,
    table_name text NOT NULL,
    sequential_scans bigint NOT NULL,
    index_scans bigint NOT NULL,
    PRIMARY KEY (dataset, table_name)
);

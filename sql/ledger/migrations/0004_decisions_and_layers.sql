-- spatial_health/ledger/format_4.py fills in the decisions and the states, and drops what they replace.

-- What a person decided on the data of one item of one batch. Rows are only ever added.
CREATE TABLE decisions (
    id bigint PRIMARY KEY,
    -- The run that they saw.
    run_id bigint NOT NULL REFERENCES runs (id),
    dataset text NOT NULL,
    -- 'released' or 'rejected'.
    kind text NOT NULL,
    decided_by text NOT NULL,
    reason text NOT NULL,
    decided_at double precision NOT NULL
);
CREATE INDEX decisions_by_dataset ON decisions (dataset);
CREATE INDEX decisions_by_run ON decisions (run_id);

-- 'passed', 'failed', 'quarantined', 'superseded', 'released' or 'rejected'.
ALTER TABLE runs ADD COLUMN state text NOT NULL DEFAULT 'quarantined';
-- The decision that applies to it, which may have been made on another run of the same data.
ALTER TABLE runs ADD COLUMN decision_id bigint;
DROP INDEX runs_in_quarantine;
DROP INDEX runs_rejected;
CREATE INDEX runs_in_quarantine ON runs (dataset, batch_id, id) WHERE state = 'quarantined';

-- For each run, the runs of the same data in the same item of the same batch, itself among them.
-- A run of format 1 has no hash of its attributes.
CREATE VIEW reruns AS
SELECT r.id AS run_id, again.id AS rerun_id
FROM runs AS r
JOIN runs AS again ON again.dataset = r.dataset AND again.batch_number = r.batch_number
    AND again.item = r.item AND again.fingerprint = r.fingerprint
    AND (again.content = r.content OR again.content IS NULL OR r.content IS NULL);

-- The decisions that no later one has undone.
CREATE VIEW standing_decisions AS
SELECT d.id, d.run_id, d.dataset, d.kind, d.decided_by, d.reason, d.decided_at
FROM decisions AS d
WHERE NOT EXISTS (
    SELECT 1 FROM reruns JOIN decisions AS later ON later.run_id = reruns.rerun_id
    WHERE reruns.run_id = d.run_id AND later.id > d.id AND later.kind <> d.kind
);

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

-- Runs that could not check, for as long as no verdict has followed. The batch id may be empty.
CREATE TABLE errors (
    dataset text NOT NULL,
    batch_id text NOT NULL,
    source text NOT NULL,
    message text NOT NULL,
    first_at double precision NOT NULL,
    last_at double precision NOT NULL,
    PRIMARY KEY (dataset, batch_id, source)
);

-- What each receiver has been told, or is still to be told. A receiver is a hash of its URL.
CREATE TABLE notices (
    id bigint PRIMARY KEY,
    receiver text NOT NULL,
    dataset text NOT NULL,
    -- What it is about. No receiver is told of the same thing twice.
    subject text NOT NULL,
    -- JSON. NULL once it has been sent.
    message text,
    -- When a run set out to send it, so that no other run does.
    claimed_at double precision NOT NULL,
    UNIQUE (receiver, dataset, subject)
);
CREATE INDEX notices_unsent ON notices (receiver, id) WHERE message IS NOT NULL;

-- When a backtest last recorded past editions. The dates that those lack are no news.
ALTER TABLE datasets ADD COLUMN replayed_at double precision NOT NULL DEFAULT 0;

CREATE INDEX runs_in_order ON runs (dataset, id);
DROP INDEX runs_by_verdict;
CREATE INDEX runs_by_verdict ON runs (dataset, verdict, id);

-- The batches that say how a dataset stands: the last to arrive, the one with the latest date, and
-- that of the last run. They differ after a backfill or a rerun, which must hide no failure.
CREATE VIEW current_batches AS
SELECT name AS dataset, (SELECT max(batch_number) FROM runs WHERE dataset = name) AS batch_number
FROM datasets
UNION
SELECT name, (
    SELECT batch_number FROM runs WHERE dataset = name ORDER BY batch_date DESC, batch_number DESC LIMIT 1
)
FROM datasets
UNION
SELECT name, (SELECT batch_number FROM runs WHERE dataset = name ORDER BY id DESC LIMIT 1)
FROM datasets;
DROP INDEX runs_by_date;
CREATE INDEX runs_by_date ON runs (dataset, batch_date, batch_number);

-- spatial_health/ledger/format_4.py fills these in, and then drops what they replace.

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

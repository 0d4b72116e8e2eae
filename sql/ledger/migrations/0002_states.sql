-- spatial_health/ledger/format_2.py fills in these columns, and rewrites the stored profiles.

-- A hash of the geometries together with their attributes. NULL for a run of format 1.
ALTER TABLE runs ADD COLUMN content text;
-- The date in the batch id, or else the latest one that the dataset had when the batch arrived.
-- Batches are in the order of this, and then of their number.
ALTER TABLE runs ADD COLUMN batch_date text NOT NULL DEFAULT '';
-- JSON: for each check that holds the run, the options under which it first did.
ALTER TABLE runs ADD COLUMN held_under text NOT NULL DEFAULT '{}';
-- JSON: where an accepted run's rows lie.
ALTER TABLE runs ADD COLUMN outline text;
-- When it was last judged, which a retry moves on.
ALTER TABLE runs ADD COLUMN judged_at double precision NOT NULL DEFAULT 0;
-- Whether it passed because it was released.
ALTER TABLE runs ADD COLUMN released integer NOT NULL DEFAULT 0;
-- A hash of the bare coordinates, and the options that the two other hashes depend on, as JSON.
ALTER TABLE runs ADD COLUMN coordinates text;
ALTER TABLE runs ADD COLUMN read_with text;
-- On each held run of rejected data: who rejected it and why, as JSON, and the run that they saw.
ALTER TABLE runs ADD COLUMN rejection text;
ALTER TABLE runs ADD COLUMN rejected_run bigint;
CREATE INDEX runs_rejected ON runs (dataset) WHERE rejected_run = id;
DROP INDEX runs_in_baseline;
CREATE INDEX runs_in_baseline ON runs (dataset, batch_date, batch_number, id) WHERE in_baseline = 1;
CREATE INDEX runs_by_date ON runs (dataset, batch_date);
CREATE INDEX runs_by_fingerprint ON runs (dataset, fingerprint, judged_at);

-- The whole profile of a run, for as long as it is recent or in quarantine.
CREATE TABLE profiles (
    run_id bigint PRIMARY KEY REFERENCES runs (id),
    dataset text NOT NULL,
    profile text NOT NULL
);
CREATE INDEX profiles_by_dataset ON profiles (dataset);

-- The maps of a held run's report, compressed.
CREATE TABLE scenes (
    run_id bigint PRIMARY KEY REFERENCES runs (id),
    dataset text NOT NULL,
    scene text NOT NULL
);
CREATE INDEX scenes_by_dataset ON scenes (dataset, run_id);

-- spatial_health/ledger/format_3.py fills in the numbers of the accepted runs.

-- JSON: the numbers of an accepted run that later limits follow. NULL once it is too old to count.
ALTER TABLE runs ADD COLUMN numbers text;
-- Whether it was accepted though it differed too much from earlier data. Small steps add up from there.
ALTER TABLE runs ADD COLUMN unusual integer NOT NULL DEFAULT 0;
UPDATE runs SET unusual = released;

-- The row summaries of an accepted run, as Parquet. Run 0 is the reference that a baseline started from.
CREATE TABLE summaries (
    dataset text NOT NULL,
    run_id bigint NOT NULL,
    rate double precision NOT NULL,
    row_count bigint NOT NULL,
    summary bytea NOT NULL,
    PRIMARY KEY (dataset, run_id)
);

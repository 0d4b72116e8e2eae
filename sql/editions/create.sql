-- The kept editions, in format 1. spatial_health/editions/stored.py describes the pieces.
CREATE TABLE spatial_health_editions.editions (
    -- Random. An edition that is rewritten gets a new one, so that no reader mixes old and new pieces.
    id text PRIMARY KEY,
    dataset text NOT NULL,
    -- 0 for the reference that a baseline was started from.
    run_id bigint NOT NULL,
    layer text NOT NULL,
    -- The run's. A ledger that was started anew has other runs under the same ids.
    recorded_at double precision,
    -- The item without its date. The editions of one part follow each other.
    part text NOT NULL,
    -- The run whose edition this one has the changes to. NULL if it is whole.
    parent_id bigint,
    format integer NOT NULL,
    header text NOT NULL,
    UNIQUE (dataset, run_id, layer)
);
CREATE TABLE spatial_health_editions.pieces (
    edition_id text NOT NULL,
    name text NOT NULL,
    parquet bytea NOT NULL,
    PRIMARY KEY (edition_id, name)
);
-- Of a held run, for as long as its map is kept: its examples and its rows' labels, as JSON.
CREATE TABLE spatial_health_editions.held_values (
    run_id bigint PRIMARY KEY,
    dataset text NOT NULL,
    recorded_at double precision NOT NULL,
    -- The columns that were private then, as JSON.
    private_columns text NOT NULL,
    row_values text NOT NULL
);

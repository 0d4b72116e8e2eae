-- The kept editions, in format 1. spatial_health/editions/packing.py describes the pieces.
CREATE TABLE spatial_health_editions.editions (
    run_id bigint NOT NULL,
    layer text NOT NULL,
    dataset text NOT NULL,
    -- The run's. A ledger that was started anew has other runs under the same ids.
    recorded_at double precision NOT NULL,
    -- The item without its date. The editions of one part follow each other.
    part text NOT NULL,
    -- The run whose edition this one has the changes to. NULL if it is whole.
    parent_id bigint,
    format integer NOT NULL,
    header text NOT NULL,
    PRIMARY KEY (run_id, layer)
);
CREATE TABLE spatial_health_editions.pieces (
    run_id bigint NOT NULL,
    layer text NOT NULL,
    name text NOT NULL,
    parquet bytea NOT NULL,
    PRIMARY KEY (run_id, layer, name)
);

CREATE TABLE IF NOT EXISTS :table (
    dataset text NOT NULL,
    batch_id text NOT NULL,
    source text NOT NULL,
    -- NULL for a gap, which is no row's fault.
    row_id text,
    file text,
    check_name text NOT NULL,
    reason text NOT NULL,
    other_id text,
    location geometry(Point, 4326)
)

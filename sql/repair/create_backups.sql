-- The originals of repaired rows. `format` is the version of this layout.
CREATE TABLE spatial_health.repair_backups (
    format integer NOT NULL DEFAULT 1,
    repair_id text NOT NULL,
    repaired_at timestamptz NOT NULL DEFAULT now(),
    repaired_by text NOT NULL DEFAULT session_user,
    relation text NOT NULL,
    geometry_column text NOT NULL,
    batch_id text,
    -- The primary key, or else every other column; and the row's values of them, as text.
    key_columns text[] NOT NULL,
    row_key text NOT NULL,
    original bytea NOT NULL,
    repaired bytea NOT NULL
)

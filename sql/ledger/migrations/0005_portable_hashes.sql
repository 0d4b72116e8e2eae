-- Of a run that was held, as JSON: how its data was stored, and hashes of it that no format changes.
ALTER TABLE runs ADD COLUMN portable text;
CREATE INDEX runs_with_portable ON runs (dataset, id) WHERE portable IS NOT NULL;

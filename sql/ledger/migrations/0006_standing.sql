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

CREATE INDEX ON :table (batch_id, row_id)

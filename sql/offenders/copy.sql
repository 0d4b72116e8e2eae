COPY :table (dataset, batch_id, source, row_id, file, check_name, reason, other_id, location) FROM STDIN

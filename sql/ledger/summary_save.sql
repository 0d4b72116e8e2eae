INSERT INTO summaries (dataset, run_id, rate, row_count, summary)
VALUES (:'dataset', :'id', :'rate', :'row_count', :'summary')
ON CONFLICT (dataset, run_id) DO UPDATE SET
    rate = excluded.rate, row_count = excluded.row_count, summary = excluded.summary

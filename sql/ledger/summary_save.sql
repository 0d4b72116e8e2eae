INSERT INTO layer_summaries (dataset, layer, run_id, rate, row_count, summary)
VALUES (:'dataset', :'layer', :'id', :'rate', :'row_count', :'summary')
ON CONFLICT (dataset, layer, run_id) DO UPDATE SET
    rate = excluded.rate, row_count = excluded.row_count, summary = excluded.summary

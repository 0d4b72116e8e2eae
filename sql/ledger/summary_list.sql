SELECT run_id, layer, row_count FROM layer_summaries WHERE dataset = :'dataset' AND layer IN (:'layer', :'earlier') AND run_id > 0

SELECT rate, summary FROM layer_summaries WHERE dataset = :'dataset' AND layer IN (:'layer', :'earlier') AND run_id = :'id'

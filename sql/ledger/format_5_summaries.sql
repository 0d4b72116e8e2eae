SELECT dataset, layer, run_id FROM layer_summaries ORDER BY dataset, run_id

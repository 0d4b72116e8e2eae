DELETE FROM layer_summaries WHERE dataset = :'dataset'

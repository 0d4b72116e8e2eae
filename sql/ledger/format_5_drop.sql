DROP TABLE layer_summaries

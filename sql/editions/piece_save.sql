INSERT INTO spatial_health_editions.pieces VALUES (:'run_id', :'layer', :'name', :'parquet')

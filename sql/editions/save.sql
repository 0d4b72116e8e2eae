INSERT INTO spatial_health_editions.editions (run_id, layer, dataset, recorded_at, part, parent_id, format, header)
SELECT id, :'layer', dataset, recorded_at, :'part', CAST(:'parent_id' AS bigint), CAST(:'format' AS integer), :'header'
FROM runs WHERE id = :'run_id'

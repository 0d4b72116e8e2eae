INSERT INTO spatial_health_editions.editions (id, dataset, run_id, layer, recorded_at, part, parent_id, format, header)
VALUES (
    :'id', :'dataset', :'run_id', :'layer', (SELECT recorded_at FROM runs WHERE id = :'run_id'), :'part',
    :'parent_id', :'format', :'header'
)

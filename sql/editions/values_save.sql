INSERT INTO spatial_health_editions.held_values
SELECT id, dataset, recorded_at, :'private', :'values' FROM runs WHERE id = :'id'
ON CONFLICT (run_id) DO UPDATE SET dataset = excluded.dataset, recorded_at = excluded.recorded_at,
    private_columns = excluded.private_columns, row_values = excluded.row_values

SELECT format, relation, geometry_column, key_columns, count(*) AS rows
FROM spatial_health.repair_backups
WHERE repair_id = :'repair_id'
GROUP BY 1, 2, 3, 4

-- Those whose map has gone, and those that may be of a column which has been made private since.
DELETE FROM spatial_health_editions.held_values
WHERE dataset = :'dataset' AND (
    run_id NOT IN (SELECT run_id FROM scenes WHERE dataset = :'dataset')
    OR (:'private' <> '[]' AND private_columns <> :'private')
)

-- The rows that touch or enter a row of the other side. OFFSET 0 keeps it one look-up in the index for each.
EXISTS (SELECT FROM (:other) AS other WHERE ST_Intersects(spatial_health_shape, :geometry) OFFSET 0)

-- The rows that no single row of the other side covers. OFFSET 0 keeps it one look-up in the index for each.
NOT EXISTS (SELECT FROM (:other) AS other WHERE ST_Covers(spatial_health_shape, :geometry) OFFSET 0)

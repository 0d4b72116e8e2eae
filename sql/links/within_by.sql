-- The rows that no single row with their key covers.
:key IS NOT NULL AND NOT EXISTS (
    SELECT FROM (:other) AS other
    WHERE spatial_health_key = :key AND ST_Covers(spatial_health_shape, :geometry)
)

-- The rows whose key the other side lacks.
:key IS NOT NULL AND NOT EXISTS (SELECT FROM (:other) AS other WHERE spatial_health_key = :key)

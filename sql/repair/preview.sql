SELECT id, finding, left_for, area_change, GeometryType(valid) AS new_type, g IS NULL AS missing
FROM (:plan) AS plan
ORDER BY length(id), id

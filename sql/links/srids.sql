SELECT DISTINCT ST_SRID(:geometry) AS srid FROM :relation WHERE :filter AND :geometry IS NOT NULL

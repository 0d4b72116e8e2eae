-- The cache's keys for the shapes of the first few rows.
SELECT array_agg(shape_key) AS keys
FROM (SELECT :shape_key AS shape_key FROM :relation WHERE :filter LIMIT :'rows'::bigint) AS first

-- From `type`, `box` and its corners. NULL for a missing or empty geometry.
CASE
    WHEN box IS NULL THEN NULL
    WHEN xmin >= -:'max_longitude'::float8 AND xmax <= :'max_longitude'::float8
        AND ymin >= -:'max_latitude'::float8 AND ymax <= :'max_latitude'::float8 THEN 'in_degree_range'
    -- NaN is greater than every number here.
    WHEN least(xmin, ymin) > '-Infinity' AND greatest(xmin, ymin, xmax, ymax) < 'Infinity'
        THEN 'beyond_degree_range'
    WHEN type = 'ST_Point' AND xmin = 'NaN' AND ymin = 'NaN' THEN NULL
    ELSE 'non_finite'
END COLLATE "C"

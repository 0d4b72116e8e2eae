-- The x of the centre of `box`. NULL for a row that has no place on Earth.
CASE WHEN abs(xmin / 2 + xmax / 2) < :'max_coordinate'::float8
    AND abs(ymin / 2 + ymax / 2) < :'max_coordinate'::float8
    AND (finding IS NULL OR finding !~* :'non_finite'::text) THEN xmin / 2 + xmax / 2 END

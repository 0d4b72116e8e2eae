-- A row's draw for a sample, from 0 up to `prime`, as in spatial_health/editions/sampling.py.
SELECT number * number % :'prime'::bigint
FROM (
    SELECT (number % :'prime'::bigint * 1103515245 + 12345) % :'prime'::bigint AS number
    FROM (
        SELECT CASE
            WHEN key ~ :'digits' THEN key::bigint
            WHEN key IS NOT NULL
                THEN ('x' || left(encode(sha256(convert_to(key, :'encoding')), 'hex'), 8))::bit(32)::bigint
            -- NaN is greater than every number here.
            WHEN greatest(abs(x), abs(y)) < :'max_coordinate'::float8 THEN abs(
                floor(x * :'cells'::float8 + :'offset'::float8) * :'spread'::float8
                + floor(y * :'cells'::float8 + :'offset'::float8)
            )::bigint
            ELSE 0
        END AS number
        FROM (
            SELECT key, ST_XMin(box) / 2 + ST_XMax(box) / 2 AS x, ST_YMin(box) / 2 + ST_YMax(box) / 2 AS y
            FROM (SELECT :key AS key, Box3D(:geometry) AS box OFFSET 0) AS boxed
        ) AS placed
    ) AS numbered
    OFFSET 0
) AS mixed

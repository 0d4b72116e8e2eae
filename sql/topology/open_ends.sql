-- The hashes of the lines that have an end on which no other end lies.
WITH lines AS (
    SELECT geometry_hash(:geometry) AS owner, (ST_Dump(:geometry)).geom AS line
    FROM :relation
    WHERE :filter AND :wanted AND :regular
    OFFSET 0
),

lone AS (
    SELECT min(owner) AS owner
    FROM (SELECT owner, unnest(ARRAY[ST_StartPoint(line), ST_EndPoint(line)]) AS point FROM lines) AS ends
    GROUP BY ST_X(point), ST_Y(point)
    HAVING count(*) = 1
)

SELECT array_agg(DISTINCT owner) AS hashes FROM lone

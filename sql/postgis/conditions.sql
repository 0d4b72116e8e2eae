-- For each of the conditions in `flags`, how many rows break it, and the first of those.
WITH judged AS (
    SELECT :sortable_id AS row_id, Box3D(:geometry) AS box, :flags AS flags
    FROM :relation
    WHERE :filter
    OFFSET 0
),

ranked AS (
    SELECT row_id, box, number,
        count(*) OVER (PARTITION BY number) AS total,
        row_number() OVER (PARTITION BY number ORDER BY row_id) AS rank
    FROM (SELECT row_id, box, unnest(array_positions(flags, true)) AS number FROM judged WHERE true = ANY (flags)) AS broken
)

SELECT number, total, row_id, ST_XMin(box) AS x, ST_YMin(box) AS y
FROM ranked
WHERE rank <= :'max_offenders'::int
ORDER BY number, rank

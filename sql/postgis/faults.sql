-- The bad rows, counted by reason. Each of the first few has a row of its own, with its id.
SELECT
    type, place,
    CASE WHEN listed THEN finding ELSE split_part(finding, '[', 1) END AS finding,
    CASE WHEN listed THEN id END AS id,
    sum(features) AS features, min(xmin) AS xmin, min(ymin) AS ymin
FROM (
    SELECT *, row_number() OVER (ORDER BY id) <= :'max_offenders'::int AS listed
    FROM groups
    WHERE id IS NOT NULL
) AS bad
GROUP BY 1, 2, 3, 4

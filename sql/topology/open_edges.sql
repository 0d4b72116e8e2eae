-- The hashes of the polygons that have an edge which is not shared with exactly one other, on its
-- other side. This sorts the edges once, and needs no spatial index and no join.
WITH rings AS (
    -- With each polygon on the left of its rings. In WKB, 9 bytes come before the vertices of 16.
    SELECT geometry_hash(:geometry) AS owner,
        ST_AsBinary((ST_Dump(ST_Boundary(ST_ForcePolygonCCW(ST_Force2D(:geometry))))).geom, 'NDR') AS ring
    FROM :relation
    WHERE :filter AND :wanted AND :regular
    OFFSET 0
),

edges AS (
    SELECT owner, substr(ring, at, 16) AS one, substr(ring, at + 16, 16) AS other
    FROM (SELECT owner, ring, generate_series(10, length(ring) - 31, 16) AS at FROM rings) AS vertices
    OFFSET 0
),

counted AS (
    SELECT owner, count(*) OVER alike AS uses, count(*) FILTER (WHERE forward) OVER alike AS on_the_left
    FROM (
        SELECT owner, one < other AS forward, least(one, other) || greatest(one, other) AS edge
        FROM edges
        WHERE one <> other
    ) AS keyed
    WINDOW alike AS (PARTITION BY edge)
)

SELECT array_agg(DISTINCT owner) AS hashes FROM counted WHERE uses <> 2 OR on_the_left <> 1

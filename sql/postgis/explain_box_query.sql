-- How the planner answers a box query. With enable_seqscan off, it uses an index if it can.
EXPLAIN (VERBOSE, FORMAT JSON)
SELECT FROM :relation
WHERE :"geometry_column" && 'POLYGON((0 0, 0 1, 1 1, 1 0, 0 0))':: :spatial_type AND :filter

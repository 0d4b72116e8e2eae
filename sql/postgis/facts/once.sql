-- PostgreSQL does not merge a subquery with a volatile column into the query above it. Unlike
-- OFFSET 0, this lets parallel workers do that query's work too. It is never evaluated.
CASE WHEN false THEN clock_timestamp() END

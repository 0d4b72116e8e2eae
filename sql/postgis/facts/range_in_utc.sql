-- What in_utc.sql gives for a range, but faster, and with no subquery to rule out parallel workers.
CASE WHEN isempty(:value) THEN 'empty' WHEN :value IS NOT NULL THEN regexp_replace(
    tsrange(
        lower(:value) AT TIME ZONE 'UTC', upper(:value) AT TIME ZONE 'UTC',
        CASE WHEN lower_inc(:value) THEN '[' ELSE '(' END || CASE WHEN upper_inc(:value) THEN ']' ELSE ')' END
    )::text,
    '(?:( BC)|(?<=\d))"', '+00\1"', 'g'
) END

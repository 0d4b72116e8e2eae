-- The cache's two keys and the address of each row, end to end in one value. Also the sums of the
-- measures that parse no geometry.
SELECT
    string_agg(keys, ''::bytea) AS keys,
    count(*) AS features,
    count(undecided) AS undecided,
    ARRAY[:sums]::text[] AS sums
FROM (
    SELECT *, int8send(shape_key) || int8send(:row_key) || address AS keys
    FROM (
        SELECT :shape_key AS shape_key, :values_key AS values_key, :address AS address,
            :undecided AS undecided, :once AS once_keyed :facts
        FROM :relation
        WHERE :filter
    ) AS hashed
    LIMIT :'most_rows'::bigint
) AS keyed

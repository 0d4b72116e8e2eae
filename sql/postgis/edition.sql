-- The rows that an edition needs, with the cache's keys. A shape that the cache has is not sent.
COPY (
    SELECT shape_key, :row_key, srid, CASE WHEN :is_new_shape THEN ST_AsBinary(shape, 'NDR') END, id :names
    FROM (
        SELECT :shape_key AS shape_key, :values_key AS values_key, coalesce(ST_SRID(:geometry), 0) AS srid,
            :geometry AS shape, :id AS id, :once AS once_keyed :values
        FROM :relation
        WHERE :filter AND :is_sampled
    ) AS keyed
) TO STDOUT (FORMAT binary, ENCODING :'encoding')

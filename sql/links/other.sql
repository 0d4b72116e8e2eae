-- The other side of a link. Its own column names stay hidden, so they cannot be taken for the batch's.
SELECT :key AS spatial_health_key, :geometry AS spatial_health_shape FROM :relation WHERE :filter

-- Whether a row can seal another's edges or ends: see spatial_health/topology/layer.py.
CASE WHEN :plain AND ST_Dimension(:geometry) = :'dimension'::int AND ST_SRID(:geometry) = ANY (:'frame_srids'::int[])
    AND NOT (:'spherical'::boolean AND ST_XMax(:geometry) - ST_XMin(:geometry) > 180)
THEN ST_IsValid(:geometry, 0) ELSE false END

-- The WKB of a geometry that PostGIS cannot judge, and else NULL.
CASE
    WHEN NOT :plain AND :troublesome THEN ST_AsBinary(:geometry)
    -- Polygons whose planar answer may be wrong on the sphere, as in geo/sphere.py.
    WHEN :'spherical'::boolean AND ST_Dimension(:geometry) = 2 THEN CASE
        WHEN ST_XMax(:geometry) - ST_XMin(:geometry) > 180 THEN ST_AsBinary(:geometry)
        WHEN greatest(ST_XMax(:geometry) - ST_XMin(:geometry), ST_YMax(:geometry) - ST_YMin(:geometry))
            > :'planar_span'::float8 AND NOT ST_IsValid(:geometry, 0) THEN ST_AsBinary(:geometry)
    END
END

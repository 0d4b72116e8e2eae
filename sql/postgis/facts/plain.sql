-- Whether it is one of the six types that PostGIS can always judge.
ST_GeometryType(:geometry) COLLATE "C" IN (
    'ST_Polygon', 'ST_MultiPolygon', 'ST_Point', 'ST_LineString', 'ST_MultiLineString', 'ST_MultiPoint'
)

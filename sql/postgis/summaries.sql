-- What spatial_health/measures/summary_table.py makes each row's summary from. No geometry is sent,
-- but for the vertices of a batch that is compared with rows in another CRS.
-- Past a limit on the rows, only those with the least hashes are: of their id, or else of their place.
COPY (
    SELECT
        id::text, srid, ST_XMin(box), ST_YMin(box), ST_XMax(box), ST_YMax(box), dimension,
        CASE dimension WHEN 2 THEN ST_Area(shape) WHEN 1 THEN ST_Length(shape) END,
        CASE WHEN dimension IS NOT NULL THEN ST_NPoints(shape) END,
        CASE WHEN dimension IS NOT NULL THEN ST_NumGeometries(shape) END,
        CASE WHEN dimension IS NOT NULL AND ST_Zmflag(shape) > 1 THEN ST_ZMin(box) / 2 + ST_ZMax(box) / 2 END,
        CASE WHEN dimension = 1 THEN
            ST_X(ST_EndPoint(ST_GeometryN(shape, 1))) - ST_X(ST_StartPoint(ST_GeometryN(shape, 1)))
        END,
        CASE WHEN dimension = 1 THEN
            ST_Y(ST_EndPoint(ST_GeometryN(shape, 1))) - ST_Y(ST_StartPoint(ST_GeometryN(shape, 1)))
        END,
        CASE WHEN :'with_vertices'::boolean AND dimension IS NOT NULL AND ST_NPoints(shape) > 1
            THEN ST_Points(shape) END
        :names
    FROM (
        SELECT
            *,
            ST_SRID(shape) AS srid,
            CASE ST_GeometryType(shape) COLLATE "C"
                WHEN 'ST_Polygon' THEN 2 WHEN 'ST_MultiPolygon' THEN 2
                WHEN 'ST_Point' THEN 0 WHEN 'ST_MultiPoint' THEN 0
                WHEN 'ST_LineString' THEN 1 WHEN 'ST_MultiLineString' THEN 1
            END AS dimension
        FROM (
            SELECT
                :row_id AS id,
                :geometry AS shape,
                -- `:once` in a column also keeps the condition below from computing it again.
                CASE WHEN :once IS NULL THEN Box3D(:geometry) END AS box,
                :key AS key
                :values
            FROM :relation
            WHERE :filter
        ) AS boxed
        WHERE :'rate'::float8 >= 1 OR coalesce(
            hashtext(key COLLATE "C"),
            hashint8(coalesce(:column * :'spread'::float8 + :row, 0)::bigint)
        ) & 4294967295 < :'rate'::float8 * 4294967296
        OFFSET 0
    ) AS drawn
) TO STDOUT (FORMAT csv, ENCODING :'encoding')

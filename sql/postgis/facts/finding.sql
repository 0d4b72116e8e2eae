-- Why GEOS finds it invalid, or NULL. ST_IsValidReason, unlike ST_IsValid, sends no notices.
nullif(CASE
    WHEN :plain THEN ST_IsValidReason(:geometry)
    WHEN :troublesome THEN NULL
    -- The walls of a 3D surface have no area in plan, and GEOS raises on it.
    WHEN ST_GeometryType(:geometry) IN ('ST_PolyhedralSurface', 'ST_Tin')
        THEN ST_IsValidReason(ST_Points(:geometry))
    ELSE ST_IsValidReason(:geometry)
END COLLATE "C", 'Valid Geometry')

-- What makes PostGIS raise in the other types, and so abort the scan: an empty or non-finite part,
-- a ring of one point, an arc of two or four, a surface as a member. It also accepts a triangle
-- of more than three corners, which it should not.
ST_AsText(ST_Force2D(:geometry), 0) ~ (
    'EMPTY|NaN|Inf|.POLYHEDRALSURFACE|.TIN\(|(?<!POINT)\([^(),]*\)'
    || '|CIRCULARSTRING\([^,)]*,[^,)]*(,[^,)]*,[^,)]*)*\)'
    || '|(TRIANGLE|^TIN.*)\(\(([^,)]*,){4}'
)

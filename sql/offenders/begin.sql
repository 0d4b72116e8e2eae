-- Writers take turns, since two may both find that the table does not exist.
SELECT parse_ident(:'name') AS parts, to_regclass(:'name') IS NOT NULL AS exists
FROM pg_advisory_xact_lock(hashtext('spatial_health offenders'))

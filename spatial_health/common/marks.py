"""Arrow field metadata that readers pass to writers, and the marker on files that we write."""

TIME = {b"GDAL:OGR:type": b"DateTime"}
"""Times as ISO text, so that each keeps its own zone. GDAL reads and writes this mark."""
MIXED = {b"spatial_health": b"mixed"}
"""Values of mixed types, encoded by `mixed_values.as_text`."""
REDUNDANT = {b"spatial_health:redundant": b""}
"""The column duplicates another. It is not written if every chunk marks it so."""
SPARE_NAME = "\0"
"""Prefix of a generated column name. A real column of that name takes precedence."""
ROW_ID = {b"spatial_health": b"row_id"}
"""The numbers that a GeoPackage or a geodatabase stores for its rows."""
GEOMETRY = b"spatial_health:geometry"
"""Metadata key of an extra WKB column. Its value is JSON with `crs`, `edges` and `epoch`."""
WRITTEN = "Written by spatial-health"
"""Marks a file of rows as our output. Files without it are never overwritten."""

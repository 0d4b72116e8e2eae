"""What a reader tells the writer of a column in its Arrow field, and the writer's own mark."""

TIME = {b"GDAL:OGR:type": b"DateTime"}
"""Times as ISO text, so that each keeps its own zone. GDAL reads and writes this mark."""
MIXED = {b"spatial_health": b"mixed"}
"""Values of no one plain type, as `mixed_values.as_text` gives them."""
REDUNDANT = {b"spatial_health:redundant": b""}
"""Every value is also in another column. If that is so in all chunks, it is not written."""
SPARE_NAME = "\0"
"""Starts a name of our own, which gives way to a real column of that name."""
ROW_ID = {b"spatial_health": b"row_id"}
"""The numbers that a GeoPackage or a geodatabase stores for its rows."""
GEOMETRY = b"spatial_health:geometry"
"""The key for a further column of WKB. Its value is JSON with the `crs`, `edges` and `epoch`."""
WRITTEN = "Written by spatial-health"
"""In a file of rows, what tells it from the user's own data, which is never replaced."""

"""A batch in a PostGIS table or view, profiled where it lies."""

"""A batch in a PostGIS table or view, profiled inside the database."""

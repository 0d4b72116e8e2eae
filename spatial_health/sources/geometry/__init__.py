"""Profiling WKB with shapely: the engine of every source that is not a database."""

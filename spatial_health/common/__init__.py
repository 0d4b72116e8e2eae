"""Small helpers that know nothing of spatial data."""

"""Rasters and point clouds. Each file is read whole, and becomes one tile of the profile."""

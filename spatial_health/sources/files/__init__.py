"""A batch in vector files, or in memory: streamed through shapely on all cores."""

"""Overlaps, gaps and undershoots: faults between rows, which no row shows by itself.

An edge is *sealed* if exactly two polygons have it, one on each side. A line's end is sealed if
another end lies on it. Each source finds the *suspects*, the rows with something unsealed, where
its rows are: for a table, in the database. In a clean coverage those are only its outline. Every
fault is next to a suspect, so the exact geometry here works on them and on their neighbours alone.
"""

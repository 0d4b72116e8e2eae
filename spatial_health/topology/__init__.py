"""Topology faults between rows: overlaps, gaps and undershoots.

An edge is *sealed* if exactly two polygons share it, one on each side. A line end is sealed if it
coincides with another end. *Suspects* are the rows with an unsealed edge or end: in a clean
coverage, only the polygons on its boundary. The source finds them, in SQL if it is a table. Every
fault touches a suspect, so the exact tests here need only the suspects and their neighbours.
"""

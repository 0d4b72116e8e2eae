"""Topology faults between rows: overlaps, gaps and undershoots.

An edge is *sealed* if exactly two polygons share it, one on each side, and a line end if another
end coincides with it. *Suspects* are rows with an unsealed edge or end: in a clean coverage, only
its outer boundary. The source finds them (a table, in SQL). Every fault touches a suspect, so the
exact tests here need only the suspects and their neighbours.
"""

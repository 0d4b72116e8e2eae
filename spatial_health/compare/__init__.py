"""How a batch differs from earlier data, worked out from their samples and grids.

The checks set limits on what these find. They import them on first use, since these need numpy.
"""

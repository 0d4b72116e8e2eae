"""How a batch differs from earlier data, worked out from their row summaries.

`match` pairs the rows of two `Edition`s, which gives the table of `Changes`. The other modules read
that table, and the checks set limits on what they find. They import these on first use, since these
need numpy.
"""

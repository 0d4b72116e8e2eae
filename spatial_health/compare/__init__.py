"""How a batch differs from earlier editions.

`Changes` pairs the rows of two editions. The other modules look for patterns in the differences,
and the checks set limits on what they find.
"""

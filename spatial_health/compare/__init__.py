"""How a batch differs from earlier editions.

`Changes` pairs the rows of two of them. The other modules read it, and the checks set limits on
what they find.
"""

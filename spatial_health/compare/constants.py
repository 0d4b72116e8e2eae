"""The cut-offs that the rules share.

They are few and round on purpose. A rule that picks one of them cannot be fitted closely to the
datasets at hand. A change here affects many rules, so run `benchmarks/editions.py` after one.
"""

# Shares, of rows or of a size.
RARE = 0.02
NOTICEABLE = 0.05
MINOR = 0.1
BULK = 0.15
LARGE = 0.2

MOST = 1 - LARGE
NEARLY_ALL = 1 - MINOR
PURITY = 1 - NOTICEABLE
"""The share of some rows that must follow a pattern, for a program to have made it."""
ALL_BUT_A_FEW = 1 - RARE

# The fewest observations that show something.
FEW = 5
"""For a gross fault."""
SEVERAL = 10
"""For a typical place or size."""
FEWEST_VALUES = 20
"""For a column's usual formats and range, or a pattern among changed rows."""

# How far two numbers are apart.
TOLERANCE = 0.01
"""Two sizes or factors within this share of each other count as equal."""
UNLIKE = 3
"""Two counts or distances that differ by this factor are of different kinds."""
MAGNITUDE = 10
"""A factor that no real change gives."""
DEVIATIONS = 4
"""Sampling noise may take a number this many standard deviations from its expected value."""
DRIFT_METERS = 5
"""Reprojecting the same features moves them by less than this."""

# Sample sizes, besides those in `common/samples.py`.
CANDIDATES = 200
"""How many rows are tried as the centre or the model of a pattern."""
MANY_VALUES = 100_000
"""Enough to show even a column's rare formats."""

YEAR_DAYS = 365.25

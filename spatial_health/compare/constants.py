"""The cut-offs that the rules share.

They are few and round on purpose. A rule that picks one of them cannot be fitted closely to the
datasets at hand. A change here affects many rules, so run `benchmarks/editions.py` after one.
"""

# Shares of a row count or of a size.
RARE = 0.02
NOTICEABLE = 0.05
MINOR = 0.1
BULK = 0.15
LARGE = 0.2

MOST = 1 - LARGE
NEARLY_ALL = 1 - MINOR
PURITY = 1 - NOTICEABLE
"""The share of a group's rows that must follow a pattern for it to count as systematic."""
ALL_BUT_A_FEW = 1 - RARE

# Minimum sample sizes.
FEW = 5
"""Enough to show a gross fault."""
SEVERAL = 10
"""Enough to estimate a typical location or size."""
FEWEST_VALUES = 20
"""Enough to learn a column's formats and range, or to find a pattern among changed rows."""

# Cut-offs for the difference between two numbers.
TOLERANCE = 0.01
"""Two sizes or factors within this share of each other count as equal."""
DISTINCT_FACTOR = 3
"""Two counts or distances that differ by this factor are clearly different."""
MAGNITUDE = 10
"""An order of magnitude: a factor too large for a genuine change."""
MAX_Z_SCORE = 4
"""The z-score up to which a deviation counts as sampling noise."""
DRIFT_METERS = 5
"""Reprojecting the same features moves them by less than this."""

# Sample sizes, besides those in `common/samples.py`.
CANDIDATES = 200
"""How many rows are tried as the centre or the model of a pattern."""
MANY_VALUES = 100_000
"""Enough to show even a column's rare formats."""

YEAR_DAYS = 365.25

"""Column names as users write them."""

from collections.abc import Sequence

GEOMETRY_NAMES = ("geom", "geometry")
"""In expectations and rules these mean the geometry, unless a column has that name."""


def find_column(wanted: str | None, names: Sequence[str]) -> str | None:
    """The column that an option means. Loaders often change the case of a name."""
    by_folded = {name.strip().casefold(): name for name in names} | {name: name for name in names}
    plain = (wanted or "").strip().strip('"')
    return by_folded.get(plain) or by_folded.get(plain.casefold()) if wanted else None

"""The fingerprint of a row: a hash that is the same in every format and program version.

It covers the normalized values and a summary of the shape: the centre of its bounding box to about
5 cm, its size to about 0.3%, its vertex count, direction and height. Formats round coordinates and
reorder rings, so hashing the bytes would not work.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from spatial_health.common import hashing
from spatial_health.common.names import ID_COLUMNS, LOADER_IDS, plain_name
from spatial_health.editions.edition import Edition
from spatial_health.editions.sampling import CELL_OFFSET
from spatial_health.editions.values import is_row_number
from spatial_health.geo.arrays import Indices
from spatial_health.geo.crs import horizontal, srid_of
from spatial_health.measures import meaning

_CELLS_IN_A_DEGREE = 2**21
_CELLS_IN_A_METRE = 16
_STEPS_IN_A_DOUBLING = 256
_SHORTEST_NAME = 8
"""Names are cut to this length before hashing, since a Shapefile may truncate them that far."""


def of_rows(
    edition: Edition, rows: Indices, columns: Iterable[str] | None = None
) -> hashing.Hashes:
    """Fingerprint rows over `columns`, by default all but the ids added by a format or loader."""
    if columns is None:
        columns = (name for name in edition.attributes if not is_added_id(name, edition))
    return hashing.mixed(_of_shapes(edition, rows) + of_values(edition, rows, columns))


def of_values(edition: Edition, rows: Indices, columns: Iterable[str]) -> hashing.Hashes:
    """Hash the rows' values. A blank hashes like a missing column.

    Column order matters only among columns whose names share a prefix.
    """
    total = np.zeros(len(rows), np.uint64)
    seen = Counter[str]()
    for name in columns:
        hashes = meaning.of(edition.values(name, rows)).hashes
        # Number the columns that share a prefix, or they could swap their values unnoticed.
        prefix = plain_name(name)[:_SHORTEST_NAME]
        weight = hashing.shifted_up(hashing.of_name(f"{prefix}{seen[prefix] or ''}"))
        seen[prefix] += 1
        total += hashing.mixed(hashes + weight) * (hashes > 0)
    return total


def _of_shapes(edition: Edition, rows: Indices) -> hashing.Hashes:
    in_degrees = edition.frame.definition and horizontal(edition.frame).is_geographic
    x, y = edition.points(rows).T * (_CELLS_IN_A_DEGREE if in_degrees else _CELLS_IN_A_METRE)
    size = edition["size", rows]
    sizes = np.log2(size, out=np.zeros(len(rows)), where=size > 0) * _STEPS_IN_A_DOUBLING
    found = hashing.mixed(edition["vertices", rows] * np.uint64(256) + edition["direction", rows])
    for numbers in (x, y, sizes, edition["height", rows].astype(float) * _CELLS_IN_A_METRE):
        found = hashing.mixed(
            found + np.nan_to_num(np.floor(numbers + CELL_OFFSET)).view(np.uint64)
        )
    return found


def of_edition(edition: Edition) -> str:
    """A fingerprint of the whole edition that does not depend on row order."""
    total = int(of_rows(edition, np.arange(len(edition))).sum())
    crs = srid_of(edition.frame) or edition.frame.label
    total += int(hashing.of_name(f"{edition.description.all_rows} {crs}"))
    return f"{total % 2**64:016x}"


def is_added_id(column: str, edition: Edition) -> bool:
    """Whether a format or loader generated the column, as a row number or a GeoJSON feature id."""
    name = column.casefold()
    if column == edition.id_column and name not in ID_COLUMNS:
        return False
    if name in LOADER_IDS or (name == "id" and "json" in (edition.description.format or "")):
        return True
    if name not in ID_COLUMNS or column not in edition.attributes:
        return False
    return is_row_number(edition, column)

"""Hashes by which an offending row is known again in a later batch, as long as it stays as it is.

They cover a row's id, its geometry, and the values that make it offend. So a parcel that overlaps
another stays known when its owner changes.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely

from spatial_health.checks.base import Mark
from spatial_health.common import hashing
from spatial_health.compare.edition import Edition
from spatial_health.geo import ground
from spatial_health.geo.rows import Rows
from spatial_health.measures import meaning
from spatial_health.topology.faults import Fault

# By which prefix a key says that it is of a row summary: of the batch, with or without its values,
# or of an earlier row that is gone.
WITH_VALUES, BY_PLACE, GONE = "values:", "place:", "gone:"


def of_marked(rows: Rows, mark: Mark, *, with_id: bool) -> Iterator[str]:
    flag, at = mark.condition, mark.indices
    columns = flag.columns if flag else ()
    # A plain table's row without an id is known only by all its values.
    if columns is None or not (with_id or rows.chunk.has_geometry):
        columns = [n for n in rows.attribute_names if n not in rows.chunk.generated_columns]
    hashes = [meaning.of(rows.column(name).take(at)).hashes.tolist() for name in sorted(columns)]
    for turn, (i, shape) in enumerate(zip(at.tolist(), rows.geometries_at(at), strict=True)):
        yield _digest(
            mark.reason,
            rows.chunk.row(i).id if with_id else None,
            rows.chunk.wkb[i] if shape is None else _outline(shape),
            [column[turn] for column in hashes],
            flag and flag.involves(rows, i),
        )


def of_fault(fault: Fault) -> str:
    """Those around a gap may be redrawn, as long as the gap stays."""
    shapes = [fault.geometry] if fault.kind == "gap" else fault.rows.geometries
    return _digest(fault.kind, sorted(map(_outline, shapes)))


def of_summaries(edition: Edition, prefix: str) -> Any:
    """A number for each row. Its key is the prefix and that number."""
    x, y = (hashing.mixed(np.nan_to_num(edition[axis])) for axis in "xy")
    keys = hashing.mixed(x + hashing.mixed(y) + edition.shape_keys)
    keys += edition.id_keys if edition.id_column else np.uint64(0)
    by_values = prefix == WITH_VALUES or not (edition.id_column or edition.profile.has_geometry)
    return keys + edition["values"] if by_values else keys


def _outline(shape: Any) -> bytes:
    """Its vertices, in whichever order and under whichever type a format gives them."""
    vertices = shapely.get_coordinates(ground.single_parts(shape)) + 0.0
    return bytes(np.unique(vertices, axis=0).tobytes())


def _digest(*facts: object) -> str:
    return hashlib.blake2b(repr(facts).encode(), digest_size=12).hexdigest()

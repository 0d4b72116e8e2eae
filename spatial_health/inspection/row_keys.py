"""Hashes that identify an unchanged offending row in a later batch.

A hash covers the row's id, its geometry, and the values that make it offend. So a parcel that
overlaps another is still recognized when its owner changes.
"""

import hashlib
import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import shapely

from spatial_health.checks.base import Mark
from spatial_health.common import hashing, times
from spatial_health.editions import fingerprint
from spatial_health.editions.edition import Edition
from spatial_health.geo import ground
from spatial_health.geo.arrays import Indices
from spatial_health.geo.rows import Rows
from spatial_health.measures import meaning
from spatial_health.model.rows import Offender, position_label
from spatial_health.topology.faults import Fault

# Key prefixes for an edition's rows: a row hashed with its values, a row hashed by its geometry,
# and a row that was removed since the earlier edition.
WITH_VALUES, BY_PLACE, GONE = "values:", "place:", "gone:"
AT = "at "


def of_marked(rows: Rows, mark: Mark, *, with_id: bool) -> Iterator[str]:
    flag, at = mark.condition, mark.indices
    columns = flag.columns if flag else ()
    every = [name for name in rows.attribute_names if name not in rows.chunk.generated_columns]

    @cache
    def hashes(column: str) -> Any:
        return meaning.of(rows.column(column).take(at)).hashes.tolist()

    for turn, (i, shape) in enumerate(zip(at.tolist(), rows.geometries_at(at), strict=True)):
        row = rows.chunk.row(i)
        own_id = row.id if with_id and row.id != position_label(row.position) else None
        outline = rows.chunk.wkb[i] if shape is None else _outline(shape)
        # A row with neither an id nor a geometry can only be identified by all its values.
        names = every if columns is None or not (own_id or outline) else columns
        yield _digest(
            mark.reason,
            times.as_in_utc_session(own_id) if own_id else None,
            outline,
            [hashes(name)[turn] for name in sorted(names)],
            flag and flag.involves(rows, i),
        )


def of_fault(fault: Fault) -> str:
    """Hash a topology fault. A gap is hashed by its own shape, so its neighbours may change."""
    shapes = [fault.geometry] if fault.kind == "gap" else fault.rows.geometries
    return _digest(fault.kind, sorted(map(_outline, shapes)))


def of_edition(edition: Edition, prefix: str, rows: Indices | None = None) -> Any:
    """A hash of each of these rows, or of all. The row's key is `prefix` followed by this hash."""
    rows = np.arange(len(edition)) if rows is None else rows
    ids = of_ids(edition)[rows]
    keys = fingerprint.of_rows(edition, rows, []) + ids
    by_values = (prefix == WITH_VALUES) | ((ids == 0) & ~edition.placed[rows])
    keys[by_values] += fingerprint.of_values(edition, rows[by_values], edition.attributes)
    return keys


def of_ids(edition: Edition) -> Any:
    """A hash of each row's id, or 0 for a row without one."""
    ids = meaning.as_ids(edition.array("id"))
    return hashing.mixed(hashing.of_bytes(ids)) * np.uint64(bool(edition.id_column))


def by_id_and_place(offender: Offender) -> str:
    """The key of an exception that was migrated from ledger format 4."""
    return AT + json.dumps([offender.id, offender.location])


def _outline(shape: Any) -> bytes:
    """The shape's sorted distinct vertices, so that vertex order and geometry type are ignored."""
    vertices = shapely.get_coordinates(ground.single_parts(shape)) + 0.0
    return bytes(np.unique(vertices, axis=0).tobytes())


def _digest(*facts: object) -> str:
    return hashlib.blake2b(repr(facts).encode(), digest_size=12).hexdigest()

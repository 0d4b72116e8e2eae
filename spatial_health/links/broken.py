"""A link's offending rows, as a `Condition` that recognises them when the layer is read again."""

import zlib
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow.compute as pc
import shapely

from spatial_health.common import sets
from spatial_health.common.wording import EXAMPLES, example
from spatial_health.geo import wkb
from spatial_health.geo.arrays import Objects
from spatial_health.geo.rows import Rows
from spatial_health.links import exact
from spatial_health.links.side import Side, keys_of
from spatial_health.measures.condition import Condition
from spatial_health.measures.flag import Flagged
from spatial_health.model.links import Link
from spatial_health.model.places import NO_CRS, Crs

_MOST_DRAWN = 500


class Broken(Condition):
    """Matches offending rows by key and geometry, since a table's rows have no stable order."""

    def __init__(
        self, link: Link, other_name: str, own: Side, other: Side, tolerance: float
    ) -> None:
        super().__init__(
            link.key,
            reason=_reason(link, other_name),
            sql=None,
            mask=self._misplaced if link.is_spatial else self._unmatched,
            columns=[link.column] if link.column else [],
        )
        self._column = link.column
        self._link = link
        self._sides = (own, other)
        rows, others = exact.offending(own, other, link, tolerance)
        self._some = rows[:_MOST_DRAWN], others[:_MOST_DRAWN]
        each_once = sets.distinct(rows)
        self.found = Flagged(count=len(each_once), offenders=own.first(each_once, self.reason))
        self._keys = own.keys(link.column).take(rows) if link.column else None
        some = (
            [] if self._keys is None else self._keys[:_MOST_DRAWN].drop_null().unique().to_pylist()
        )
        self.examples = [f"{link.column}: {example(key)}" for key in some[:EXAMPLES]]
        self._entered: dict[tuple[bytes, str | None], set[int]] = defaultdict(set)
        if link.is_spatial:
            keys = [None] * len(rows) if self._keys is None else self._keys.to_pylist()
            for shape, key, entered in zip(own.wkb[rows], keys, others.tolist(), strict=True):
                hashes = [zlib.crc32(wkb.to_iso(other.wkb[entered]))] if entered >= 0 else []
                self._entered[shape, key].update(hashes)

    def others(self) -> tuple[Crs, Objects]:
        """The other layer's shapes to draw: those the first offenders reference, enter or miss."""
        (own, other), (rows, found) = self._sides, self._some
        if not (self._link.is_spatial and len(rows) and (frame := other.frame)):
            return NO_CRS, np.zeros(0, dtype=object)
        if self._link.other_column:
            ours, theirs = own.encoded_keys(other, self._link)
            found = np.flatnonzero(np.isin(theirs, ours[rows]))
        elif self._link.kind == "within":
            boxes = shapely.STRtree(shapely.box(*other.boxes(frame).T))
            found = boxes.query_nearest(own.shapes(rows, frame))[1]
        return frame, other.shapes(np.unique(found[found >= 0])[:_MOST_DRAWN], frame)

    def _unmatched(self, rows: Rows) -> Any:
        keys = keys_of(rows, self._column or "")
        return pc.is_in(keys, self._keys).to_numpy(zero_copy_only=False)

    def _misplaced(self, rows: Rows) -> list[bool]:
        keys = keys_of(rows, self._column).to_pylist() if self._column else [None] * len(rows)
        return [row in self._entered for row in zip(rows.chunk.wkb.tolist(), keys, strict=True)]

    def involves(self, rows: Rows, index: int) -> object:
        return sorted(self._entered.get((rows.chunk.wkb[index], None), ()))


def _reason(link: Link, other: str) -> str:
    if link.kind == "references":
        return f"{link.column} is not in {other}.{link.other_column}"
    if link.other_column:
        return f"outside the row of {other} that its {link.column} names"
    if link.column:
        return f"outside {other}, and without a {link.column}"
    return f"outside {other}" if link.kind == "within" else f"enters {other}"

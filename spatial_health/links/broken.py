"""The conditions that pick out, in any later read, the rows that were found to break a link."""

import zlib
from collections import defaultdict
from typing import Any

import pyarrow.compute as pc

from spatial_health.geo import wkb
from spatial_health.geo.rows import Rows
from spatial_health.links import exact
from spatial_health.links.side import Side, keys_of
from spatial_health.measures.condition import Condition
from spatial_health.model.links import Link


class Broken(Condition):
    """Rows are known again by their key and their geometry, since a table's have no order."""

    def __init__(
        self, link: Link, other_name: str, own: Side, other: Side, tolerance: float
    ) -> None:
        reasons = {
            "references": f"{link.column} is not in {other_name}.{link.other_column}",
            "within": f"outside {other_name}",
            "disjoint": f"enters {other_name}",
        }
        by_key = link.is_spatial and link.column
        super().__init__(
            link.key,
            reason=f"outside the row of {other_name} that its {link.column} names"
            if by_key
            else reasons[link.kind],
            sql=None,
            mask=self._misplaced if link.is_spatial else self._unmatched,
            columns=[link.column] if link.column else [],
        )
        self.link = link
        self._entered: dict[tuple[bytes, str | None], set[int]] = defaultdict(set)
        self._missing: Any = ()
        if not link.is_spatial:
            self._missing = exact.missing_keys(own, other, link)
            return
        rows, others = exact.misplaced(own, other, link, tolerance)
        keys = own.keys(link.column).take(rows).to_pylist() if link.column else [None] * len(rows)
        for shape, key, entered in zip(own.wkb[rows], keys, others.tolist(), strict=True):
            hashes = [zlib.crc32(wkb.to_iso(other.wkb[entered]))] if entered >= 0 else []
            self._entered[shape, key].update(hashes)

    @property
    def flags_nothing(self) -> bool:
        return not (self._entered or len(self._missing))

    def _unmatched(self, rows: Rows) -> Any:
        keys = keys_of(rows, self.link.column or "")
        return pc.is_in(keys, self._missing).to_numpy(zero_copy_only=False)

    def _identities(self, rows: Rows) -> list[tuple[bytes, str | None]]:
        column = self.link.column
        keys = keys_of(rows, column).to_pylist() if column else [None] * len(rows)
        return list(zip(rows.chunk.wkb.tolist(), keys, strict=True))

    def _misplaced(self, rows: Rows) -> list[bool]:
        return [identity in self._entered for identity in self._identities(rows)]

    def involves(self, rows: Rows, index: int) -> object:
        return sorted(self._entered.get((rows.chunk.wkb[index], None), ()))

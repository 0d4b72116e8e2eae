"""Finds given rows of an edition in the chunks of a second read of its source."""

import re
from collections import defaultdict
from threading import Lock
from typing import Any

import numpy as np

from spatial_health.common import lazy_polars as pl
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Indices
from spatial_health.geo.rows import Rows


class Finder:
    """Matches a file's rows by position. A table has no row order, so its rows are matched by id
    and centre. Each table row is matched only once, so use a new `Finder` for each read."""

    def __init__(self, edition: Edition, wanted: Indices) -> None:
        edition = edition.as_read
        self._edition = edition
        self._of_tiles = edition.description.of_tiles
        self._lock = Lock()
        self._in_table = bool((edition["position"] < 0).any())
        self._by_name: dict[str | None, Any] = defaultdict(list)
        if self._in_table:
            self._centres = _keys(*edition.points(wanted).T)
            rows = zip(wanted.tolist(), self._centres.tolist(), strict=True)
            for name, row in zip(edition.names(wanted), rows, strict=True):
                self._by_name[_plain(name)].append(row)
        else:
            wanted = wanted[np.argsort(edition["position", wanted], kind="stable")]
            files = edition.array("id" if self._of_tiles else "file", wanted)
            by_file = pl.DataFrame({"file": files, "row": wanted}).group_by("file")
            self._by_name = {name: own["row"].to_numpy() for (name,), own in by_file}

    def find(self, rows: Rows) -> tuple[Indices, Indices]:
        """The wanted rows in this chunk, as (indices in the chunk, indices in the edition)."""
        none = np.zeros(0, dtype=np.intp)
        if not (len(rows) and self._by_name):
            return none, none
        if self._in_table:
            found = np.array(self._by_id(rows), dtype=np.intp).reshape(-1, 2)
            return found[:, 0], found[:, 1]
        first = rows.chunk.row(0)
        own = self._by_name.get(first.id if self._of_tiles else first.file, none)
        at = self._edition["position", own] - first.position
        here = (at >= 0) & (at < len(rows))
        return at[here], own[here]

    def _by_id(self, rows: Rows) -> list[tuple[int, int]]:
        own = _keys(*rows.centres.T)
        found = []
        # PostGIS computes a different bounding box for curves and broken geometries: match by id.
        odd = rows.is_complex | ~rows.located
        there = np.isin(own, self._centres)
        for i in np.flatnonzero(there | odd).tolist():
            name = _plain(rows.chunk.row(i).id)
            with self._lock:
                left = self._by_name.get(name, [])
                fitting = (n for n, (_, centre) in enumerate(left) if odd[i] or centre == own[i])
                if (number := next(fitting, None)) is not None:
                    found.append((i, left.pop(number)[0]))
        return found


def _keys(x: Any, y: Any) -> Any:
    """Encode each point as a complex number. NaN becomes 1e300, so that it equals itself."""
    x, y = np.nan_to_num([x, y], nan=1e300)
    return x + 1j * y


def _plain(name: str | None) -> str | None:
    """Normalise an id as `meaning.as_ids` does: " 7.0" becomes "7", and a blank becomes None."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", (name or "").strip()) or None

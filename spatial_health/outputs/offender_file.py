"""Writes every offending row to a GeoPackage, a chunk at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from spatial_health.common.atomic_write import atomic_write
from spatial_health.geo.rows import Rows
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs
from spatial_health.model.rows import Offender
from spatial_health.outputs.layers import Layers

_FIELDS = ("source_id", "source_file", "reason", "x", "y")


class OffenderFile:
    """The layer `offenders` has the original rows, and `locations` a point at each fault.

    The layer `topology` has the overlaps, gaps and undershoots. A layer has one CRS, so rows in a
    second CRS go to `offenders_2` and `locations_2`.
    """

    def __init__(self, path: Path, main_crs: Crs) -> None:
        self._layers, self._suffixes = Layers(path), {main_crs: ""}
        self._write(main_crs, [], [])  # create the layers even if they stay empty

    def add(self, rows: Rows, reasons: Mapping[int, str]) -> None:
        """`reasons` maps the offending row indices to reasons. Null geometries go to the first layer."""
        crs_of = {
            i: crs for crs, indices in rows.by_crs.items() for i in indices.tolist() if i in reasons
        }
        by_crs: dict[Crs, list[int]] = {}
        for i in sorted(reasons):
            by_crs.setdefault(crs_of.get(i, next(iter(self._suffixes))), []).append(i)
        for crs, indices in by_crs.items():
            offenders = [rows.offender(i, reasons[i]) for i in indices]
            self._write(crs, offenders, [*map(rows.iso_wkb, indices)])

    def add_absent(self, crs: Crs, offenders: Sequence[Offender]) -> None:
        """Add rows of the earlier edition that the batch lacks, each as a point."""
        points = [row.location and shapely.Point(row.location).wkb for row in offenders]
        self._write(crs, offenders, points)

    def _write(self, crs: Crs, offenders: Sequence[Offender], wkb: Sequence[bytes | None]) -> None:
        suffix = self._suffixes.setdefault(crs, f"_{len(self._suffixes) + 1}")
        xy = np.array([row.location or (np.nan, np.nan) for row in offenders]).reshape(-1, 2)
        texts = ([getattr(row, name) for row in offenders] for name in ("id", "file", "reason"))
        columns = [*(np.array(values, dtype=object) for values in texts), xy[:, 0], xy[:, 1]]
        points = np.where(np.isnan(xy[:, 0]), np.array(None), shapely.to_wkb(shapely.points(xy)))
        fields = dict(zip(_FIELDS, columns, strict=True))
        self._layers.append("offenders" + suffix, "Unknown", crs, wkb, fields)
        self._layers.append("locations" + suffix, "Point", crs, points, fields)

    def add_between_rows(self, layer: str, faults: Sequence[Offence]) -> None:
        names = {
            "source_id": "id",
            "source_file": "file",
            "other_id": "other_id",
            "reason": "reason",
        }
        fields = {
            field: np.array([getattr(fault.offender, name) for fault in faults], dtype=object)
            for field, name in names.items()
        }
        sizes = {"size": np.array([fault.size for fault in faults])}
        self._layers.append(
            layer,
            "Unknown",
            faults[0].crs,
            [fault.geometry.wkb for fault in faults],
            fields | sizes,
        )


@contextmanager
def offender_file(path: Path, main_crs: Crs) -> Iterator[OffenderFile]:
    with atomic_write(path, DataSourceError, DataLayerError) as draft:
        yield OffenderFile(draft, main_crs)

"""Writes every offending row to a GeoPackage, a chunk at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import shapely

from spatial_health.checks.base import Finding
from spatial_health.checks.marking import MarkedRows
from spatial_health.editions.offenders import offenders_of
from spatial_health.model.places import Crs
from spatial_health.model.rows import Offender
from spatial_health.outputs.layers import Layers


class OffenderFile:
    """The layer `offenders` has the original rows, and `locations` a point at each fault.

    The layer `topology` has the overlaps, gaps and undershoots.
    """

    def __init__(self, layers: Layers, main_crs: Crs) -> None:
        self._layers = layers
        self._write(main_crs, [], [])  # create the layers even if they stay empty

    def add(self, marked: MarkedRows) -> None:
        rows, reasons = marked.rows, marked.reasons
        for crs, indices in marked.by_crs(np.fromiter(reasons, np.intp)):
            if at := indices.tolist():
                offenders = [rows.offender(i, reasons[i]) for i in at]
                self._write(crs, offenders, [*map(rows.iso_wkb, at)])

    def add_findings(self, findings: Mapping[str, Finding]) -> None:
        """Add the rows that the batch lacks, each as a point, and the faults between rows."""
        for check, finding in findings.items():
            for absent in finding.absent:
                gone = [*offenders_of(absent.edition, absent.rows, absent.reason)]
                points = [row.location and shapely.Point(row.location).wkb for row in gone]
                self._write(absent.edition.frame, gone, points)
            if faults := finding.between_rows:
                fields = _fields([fault.offender for fault in faults], "other_id", "reason")
                fields["size"] = np.array([fault.size for fault in faults])
                shapes = [fault.geometry.wkb for fault in faults]
                self._layers.append(check, "Unknown", faults[0].crs, shapes, fields)

    def _write(self, crs: Crs, offenders: Sequence[Offender], wkb: Sequence[bytes | None]) -> None:
        xy = np.array([row.location or (np.nan, np.nan) for row in offenders]).reshape(-1, 2)
        points = np.where(np.isnan(xy[:, 0]), np.array(None), shapely.to_wkb(shapely.points(xy)))
        fields = _fields(offenders, "reason") | {"x": xy[:, 0], "y": xy[:, 1]}
        self._layers.append("offenders", "Unknown", crs, wkb, fields)
        self._layers.append("locations", "Point", crs, points, fields)


def _fields(offenders: Sequence[Offender], *more: str) -> dict[str, Any]:
    names = {"source_id": "id", "source_file": "file"} | {name: name for name in more}
    return {
        field: np.array([getattr(row, name) for row in offenders], dtype=object)
        for field, name in names.items()
    }

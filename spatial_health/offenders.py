"""Writes every offending row to a GeoPackage, a chunk at a time."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError

from spatial_health.drafts import writing
from spatial_health.profile import NO_CRS, Crs, Offender

_FIELDS = ("source_id", "source_file", "reason", "x", "y")


class OffenderFile:
    """The layer `offenders` has the rows as they are, and `locations` a point at each fault.

    A layer has one CRS, so rows in a further one go to `offenders_2` and `locations_2`.
    """

    def __init__(self, path: Path, main_crs: Crs) -> None:
        self._path, self._suffixes = path, {main_crs: ""}
        self._started: set[str] = set()
        self.add(main_crs, [], [])  # an empty file says that there are none

    def add(
        self, crs: Crs | None, offenders: Sequence[Offender], wkb: Sequence[bytes | None]
    ) -> None:
        """Rows without a geometry have no `crs`."""
        crs = crs or next(iter(self._suffixes), NO_CRS)
        suffix = self._suffixes.setdefault(crs, f"_{len(self._suffixes) + 1}")
        xy = np.array([row.location or (np.nan, np.nan) for row in offenders]).reshape(-1, 2)
        texts = ([getattr(row, name) for row in offenders] for name in ("id", "file", "reason"))
        columns = [*(np.array(values, dtype=object) for values in texts), xy[:, 0], xy[:, 1]]
        points = np.where(np.isnan(xy[:, 0]), np.array(None), shapely.to_wkb(shapely.points(xy)))
        for name, kind, geometries in (
            ("offenders", "Unknown", wkb),
            ("locations", "Point", points),
        ):
            with warnings.catch_warnings():
                warnings.simplefilter(
                    "ignore"
                )  # of unclosed rings and missing CRSs: the very point
                raw.write(
                    self._path,
                    np.array(geometries, dtype=object),
                    columns,
                    _FIELDS,
                    layer=name + suffix,
                    driver="GPKG",
                    geometry_type=kind,
                    crs=crs.definition,
                    append=name + suffix in self._started,
                    layer_options={"SPATIAL_INDEX": "NO"},  # it cannot hold non-finite rows
                    dataset_options={"VERSION": "1.2"},  # which every QGIS opens without a warning
                )
            self._started.add(name + suffix)


@contextmanager
def offender_file(path: Path, main_crs: Crs) -> Iterator[OffenderFile]:
    with writing(path, DataSourceError, DataLayerError) as draft:
        yield OffenderFile(draft, main_crs)

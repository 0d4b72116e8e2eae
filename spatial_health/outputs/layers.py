"""A GeoPackage of several layers, to which rows are added a chunk at a time."""

import sqlite3
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError

from spatial_health.common.atomic_write import atomic_write
from spatial_health.geo.crs import in_frame
from spatial_health.model.places import Crs


class Layers:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._systems: dict[str, list[Crs]] = {}

    def append(
        self, layer: str, kind: str, crs: Crs, geometries: Any, fields: Mapping[str, Any]
    ) -> None:
        """`geometries` are WKB. In a layer of a Multi `kind`, single geometries are promoted.

        A layer has one CRS, so rows in a second CRS go to `NAME_2`, and so on. Rows without a
        geometry fit any CRS.
        """
        known = self._systems.setdefault(layer, [])
        matching = [number for number, other in enumerate(known) if in_frame(crs, other)]
        if is_new := not known or (not matching and any(geometries)):
            matching.append(len(known))
            known.append(crs)
        number = min(matching, default=0)
        with warnings.catch_warnings():
            # GDAL warns of unclosed rings and missing CRSs, which these files are meant to show.
            warnings.simplefilter("ignore")
            raw.write(
                self.path,
                np.array(geometries, dtype=object),
                list(fields.values()),
                list(fields),
                layer=f"{layer}_{number + 1}" if number else layer,
                driver="GPKG",
                geometry_type=kind,
                promote_to_multi=kind.startswith("Multi"),
                crs=known[number].definition,
                append=not is_new,
                layer_options={"SPATIAL_INDEX": "NO"},  # fails on non-finite coordinates
                dataset_options={"VERSION": "1.2"},  # every QGIS opens this without a warning
            )


@contextmanager
def geopackage(path: Path) -> Iterator[Layers]:
    """The file takes the place of `path` if the block succeeds."""
    with atomic_write(path, DataSourceError, DataLayerError, sqlite3.Error) as draft:
        yield Layers(draft)

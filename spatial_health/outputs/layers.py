"""A GeoPackage of several layers, to which rows are added a chunk at a time."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pyogrio import raw

from spatial_health.model.places import Crs


class Layers:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._started: set[str] = set()

    def append(
        self, layer: str, kind: str, crs: Crs, geometries: Any, fields: Mapping[str, Any]
    ) -> None:
        """`geometries` are WKB. In a layer of a Multi `kind`, single geometries are promoted."""
        with warnings.catch_warnings():
            # GDAL warns of unclosed rings and missing CRSs, which these files are meant to show.
            warnings.simplefilter("ignore")
            raw.write(
                self._path,
                np.array(geometries, dtype=object),
                list(fields.values()),
                list(fields),
                layer=layer,
                driver="GPKG",
                geometry_type=kind,
                promote_to_multi=kind.startswith("Multi"),
                crs=crs.definition,
                append=layer in self._started,
                layer_options={"SPATIAL_INDEX": "NO"},  # fails on non-finite coordinates
                dataset_options={"VERSION": "1.2"},  # every QGIS opens this without a warning
            )
        self._started.add(layer)

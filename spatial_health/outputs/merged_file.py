"""Merges the GeoPackages of a delivery's layers into one, adding a `layer` column."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyogrio
from pyogrio import raw

from spatial_health.geo.crs import from_definition
from spatial_health.model.places import NO_CRS
from spatial_health.outputs.layers import geopackage


def merge(parts: Mapping[str, Path], path: Path) -> None:
    with geopackage(path) as whole, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # these files hold faulty geometries on purpose
        found = [
            (layer, file, name, from_definition(pyogrio.read_info(file, layer=name)["crs"]))
            for layer, file in parts.items()
            for name, kind in pyogrio.list_layers(file)
            if kind
        ]
        # Rows without a geometry fit any CRS, so add them last, to the first layer.
        for layer, file, name, crs in sorted(found, key=lambda part: part[3] == NO_CRS):
            meta, _, geometries, values = raw.read(file, layer=name)
            fields = {"layer": np.full(len(geometries), layer, dtype=object)}
            fields |= dict(zip(meta["fields"], values, strict=True))
            whole.append(name.rstrip("_0123456789"), "Unknown", crs, geometries, fields)

"""Merges the GeoPackages of a delivery's layers into one, adding a `layer` column."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyogrio
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError

from spatial_health.common.atomic_write import atomic_write
from spatial_health.geo.crs import from_definition, in_frame
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.outputs.layers import Layers


def merge(parts: Mapping[str, Path], path: Path) -> None:
    """A GeoPackage layer has one CRS, so rows in a second CRS go to `NAME_2`, and so on."""
    with atomic_write(path, DataSourceError, DataLayerError) as draft, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # these files hold faulty geometries on purpose
        found = [
            (layer, file, name, from_definition(pyogrio.read_info(file, layer=name)["crs"]))
            for layer, file in parts.items()
            for name, kind in pyogrio.list_layers(file)
            if kind
        ]
        whole, systems = Layers(draft), dict[str, list[Crs]]()
        # Rows without a geometry fit any CRS, so add them last, to the first layer.
        for layer, file, name, crs in sorted(found, key=lambda part: part[3] == NO_CRS):
            meta, _, geometries, values = raw.read(file, layer=name)
            name = name.rstrip("_0123456789")
            known = systems.setdefault(name, [crs])
            if any(geometries) and not any(in_frame(crs, other) for other in known):
                known.append(crs)
            number = next((n for n, other in enumerate(known) if in_frame(crs, other)), 0)
            fields = {"layer": np.full(len(geometries), layer, dtype=object)}
            fields |= dict(zip(meta["fields"], values, strict=True))
            name += f"_{number + 1}" * bool(number)
            whole.append(name, "Unknown", known[number], geometries, fields)

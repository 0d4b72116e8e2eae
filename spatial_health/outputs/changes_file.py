"""Writes the changes between two editions as a GeoPackage, with the old shapes and values."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from spatial_health.compare.changes import Changes
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Indices
from spatial_health.measures.values import texts
from spatial_health.outputs import changes_style
from spatial_health.outputs.layers import geopackage

_TYPES = {0, 4}, {1, 5}, {3, 6}
"""Shapely's ids of the single and the Multi type of each dimension."""
_MULTI = "MultiPoint", "MultiLineString", "MultiPolygon"


def write(path: Path, found: Changes) -> None:
    old, new, frame = found.before, found.after, found.after.frame
    changes = found.table.with_row_index("at").collect()
    before, after = (changes.filter(pl.col(side).is_not_null()) for side in ("old_row", "new_row"))
    old_rows, new_rows = before["old_row"].to_numpy(), after["new_row"].to_numpy()
    old_at, new_at = before["at"].to_numpy(), after["at"].to_numpy()
    later_names = {own.earlier_name: now for now, own in found.pairs_of.items()}

    def column(of_old: Any, of_new: Any) -> Any:
        """The new row's value, or the old row's for a removed row."""
        own = np.full(len(changes), None, dtype=object)
        own[old_at], own[new_at] = of_old, of_new
        return own

    old_shapes = old.geometries(old_rows, frame)
    shapes = column(old_shapes, new.geometries(new_rows, frame))
    key = found.pairs_of.get(found.key or "")
    old_key, new_key = (key.earlier_name, key.name) if key else (None, None)
    ids = column(_names(old, old_rows, old_key), _names(new, new_rows, new_key))
    fields = {
        "id": ids,
        "change": changes["kind"].to_numpy(),
        "columns": changes["columns"].list.join(", ").replace("", None).to_numpy(),
        "before": np.full(len(changes), None, dtype=object),
        "after": np.full(len(changes), None, dtype=object),
    }
    fields["before"][old_at] = _values(old, old_rows, before["columns"], later_names)
    fields["after"][new_at] = _values(new, new_rows, after["columns"], {})
    types = {*shapely.get_type_id(np.concatenate([shapes, old_shapes])).tolist()} - {-1}
    dimension = next((d for d, own in enumerate(_TYPES) if types and types <= own), None)
    # A single geometry type where possible, or else QGIS asks which type to load.
    kind = "Unknown" if dimension is None else _MULTI[dimension]
    moved = (before["kind"] == "moved").to_numpy()
    with geopackage(path) as layers:
        layers.append("changes", kind, frame, shapely.to_wkb(shapes), fields)
        if moved.any():
            named = {"id": ids[old_at[moved]]}
            layers.append("old_shapes", kind, frame, shapely.to_wkb(old_shapes[moved]), named)
        if dimension is not None:
            changes_style.add(layers.path, dimension)


def _names(edition: Edition, rows: Indices, key: str | None) -> list[str | None]:
    """Row ids, preferring a detected key to the row number."""
    return (edition.keyed_by(key) if key and not edition.id_column else edition).names(rows)


def _values(
    edition: Edition, rows: Indices, differing: pl.Series, names: Mapping[str, str]
) -> list[str | None]:
    """Each row's values as JSON: the changed ones, or all for an added or removed row."""
    columns = {names.get(n, n): texts(edition.values(n, rows)) for n in edition.attributes}
    values = (
        {name: columns[name][n] for name in (columns if own is None else own) if name in columns}
        for n, own in enumerate(differing.to_list())
    )
    return [json.dumps(own, ensure_ascii=False) if own else None for own in values]

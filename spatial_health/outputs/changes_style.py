"""The QGIS style for a GeoPackage of changes."""

import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from jinja2 import Template

_MULTI = {0: "MultiPoint", 1: "MultiLineString", 2: "MultiPolygon"}
_COLOURS = {
    "added": "26,152,80",
    "removed": "215,48,39",
    "moved": "69,117,180",
    "edited": "253,174,97",
}


def layer_type(dimension: int | None) -> str:
    """A single geometry type where possible, or else QGIS asks which type to load."""
    return "Unknown" if dimension is None else _MULTI[dimension]


def add(path: Path, dimension: int | None) -> None:
    """Store the default style in the `layer_styles` table, where QGIS looks for it."""
    if dimension is None:
        return
    template = Template((files(__package__) / "page/changes.qml.jinja").read_text("utf-8"))
    style = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": "changes",
        "f_geometry_column": "geom",
        "styleName": "changes",
        "styleQML": template.render(colours=_COLOURS, dimension=dimension),
    }
    # Not registered in gpkg_contents, so that it does not show up as a layer.
    with closing(sqlite3.connect(path)) as file, file:
        columns = ", ".join(
            f"{name} TEXT"
            for name in [*style, "styleSLD", "description", "owner", "ui", "update_time"]
        )
        file.execute(
            f"CREATE TABLE layer_styles (id INTEGER PRIMARY KEY, useAsDefault BOOLEAN, {columns})"
        )
        file.execute(
            f"INSERT INTO layer_styles (useAsDefault, {', '.join(style)}) VALUES (1{', ?' * len(style)})",
            [*style.values()],
        )

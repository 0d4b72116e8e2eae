"""The QGIS style for a GeoPackage of changes."""

import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from jinja2 import Template

_COLOURS = {
    "added": "26,152,80",
    "removed": "215,48,39",
    "moved": "69,117,180",
    "edited": "253,174,97",
}
# Not registered in gpkg_contents, so that it does not show up as a layer.
_CREATE = """CREATE TABLE layer_styles (
    id INTEGER PRIMARY KEY, useAsDefault BOOLEAN, f_table_catalog TEXT, f_table_schema TEXT,
    f_table_name TEXT, f_geometry_column TEXT, styleName TEXT, styleQML TEXT, styleSLD TEXT,
    description TEXT, owner TEXT, ui TEXT, update_time TEXT
)"""
_INSERT = """INSERT INTO layer_styles
VALUES (1, 1, '', '', 'changes', 'geom', 'changes', ?, NULL, NULL, NULL, NULL, NULL)"""


def add(path: Path, dimension: int) -> None:
    """Store the default style in the `layer_styles` table, where QGIS looks for it."""
    template = Template((files(__package__) / "page/changes.qml.jinja").read_text("utf-8"))
    with closing(sqlite3.connect(path)) as file, file:
        file.execute(_CREATE)
        file.execute(_INSERT, [template.render(colours=_COLOURS, dimension=dimension)])

"""Proposes a layer's settings, but only those that the gate cannot learn from history."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spatial_health import checks
from spatial_health.common.names import ID_COLUMNS, find_column
from spatial_health.editions.measure import edition_of
from spatial_health.geo.crs import srid_of
from spatial_health.inputs.opened import Inputs
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.values import Unique
from spatial_health.model.expectations import GEOMETRY_TYPES
from spatial_health.model.profile import Profile

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition

_LIKE_A_KEY = re.compile(r"(id|key|code|pin|apn|nr|no|num|number|ref|fips|uprn)\d*$", re.IGNORECASE)
_GUID = r"(?i)^\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?$"
_MOST_KEYS_TRIED = 12
# Exports renumber these columns, so they are not stable keys across editions.
_ROW_NUMBERS = {*ID_COLUMNS} - {"id"}
_BY_DIMENSION = "Point", "LineString", "Polygon"
_SINGLES = {multi: single for single in _BY_DIMENSION for multi in GEOMETRY_TYPES[single]}


@dataclass
class Proposal:
    settings: dict[str, Any]
    profile: Profile
    key: str | None = None
    """The likely key. It is the `id_column` only if the user or the table has declared it."""


def propose_for(inputs: Inputs, *, for_links: bool) -> Proposal:
    profile = inputs.measure(inputs.batch, checks.request(None, {}, compares=for_links))
    settings: dict[str, Any] = {}
    if inputs.in_table:
        rows, options = inputs.batch_table.selection, inputs.options
        has_batches = options.batch_column in rows.relation.columns and not options.whole_table
        settings = {
            "table": rows.relation.label,
            "geometry_column": len(rows.relation.spatial_columns) > 1 and rows.geometry_column,
            "batch_column": has_batches and options.batch_column,
        }
    key = _key(inputs, profile)
    # An `id_column` allows no duplicate, and a guess from one edition cannot promise that.
    is_declared = inputs.options.id_column or key in _primary_key(inputs)
    settings["id_column"] = is_declared and key
    settings["srid"] = profile.frame and srid_of(profile.frame)
    return Proposal({name: value for name, value in settings.items() if value}, profile, key)


def dimension(profile: Profile) -> int:
    """The layer's highest dimension: 0 for points, 1 for lines, 2 for polygons, -1 for none."""
    types = {_SINGLES.get(name, name) for name in profile.types}
    return max((n for n, name in enumerate(_BY_DIMENSION) if name in types), default=-1)


def _primary_key(inputs: Inputs) -> list[str]:
    columns = inputs.batch_table.selection.relation.columns if inputs.in_table else {}
    return [name for name, column in columns.items() if column.in_primary_key]


def _key(inputs: Inputs, profile: Profile) -> str | None:
    """Pick a unique, non-null column that is a primary key, is named like one, or comes first."""
    if not (edition := edition_of(profile)) or profile.tiles:
        return None
    columns = profile[COLUMNS].by_name
    own = [name for name in edition.attributes if name.casefold() not in _ROW_NUMBERS]
    likely = [
        *(name for name in own if name in _primary_key(inputs)),
        *sorted(filter(_LIKE_A_KEY.search, own), key=lambda name: name.casefold() == "id"),
        *(name for name in own[:1] if columns[name].kinds == ("text",)),
    ]
    named = find_column(inputs.options.id_column, list(columns))
    stable = [name for name in likely if not _may_be_regenerated(edition, name)]
    complete = [
        name for name in ([named] if named else stable) if columns[name].filled == profile.features
    ]
    tried = {name: Unique([name]) for name in complete[:_MOST_KEYS_TRIED]}
    found = inputs.batch.evaluate(list(tried.values())) if tried else Profile()
    return next((name for name, unique in tried.items() if not found[unique].count), None)


def _may_be_regenerated(edition: "Edition", column: str) -> bool:
    from spatial_health.editions.values import is_row_number
    from spatial_health.measures import meaning

    values = edition.values(column)
    is_guid = meaning.matching(meaning.as_text(values[:100]).fill_null(""), _GUID).all()
    return bool(is_guid) or is_row_number(edition, column)

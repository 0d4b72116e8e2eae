"""The settings that suit a layer, and the expectations that it meets."""

import re
from dataclasses import dataclass
from typing import Any

from spatial_health import checks
from spatial_health.common.names import ID_COLUMNS, find_column
from spatial_health.geo.crs import srid_of
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.values import Unique
from spatial_health.model.expectations import GEOMETRY_TYPES
from spatial_health.model.profile import Profile
from spatial_health.pipeline import second_stage
from spatial_health.pipeline.inputs import Inputs

_LIKE_A_KEY = re.compile(r"(id|key|code|pin|apn|nr|no|num|number|ref|fips|uprn)\d*$", re.IGNORECASE)
_MOST_KEYS_TRIED = 12
# An export numbers its rows anew under these names, so they follow no row to the next edition.
_ROW_NUMBERS = {*ID_COLUMNS} - {"id"}
_BY_DIMENSION = "Point", "LineString", "Polygon"
_SINGLES = {multi: single for single in _BY_DIMENSION for multi in GEOMETRY_TYPES[single]}


@dataclass
class Proposal:
    settings: dict[str, Any]
    profile: Profile


def of_layer(inputs: Inputs, *, for_links: bool) -> Proposal:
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
    expect = _expectations(inputs, profile)
    settings["id_column"] = next(iter(expect.get("unique", ())), None)
    settings["srid"] = profile.frame and srid_of(profile.frame)
    return Proposal({k: v for k, v in settings.items() if v} | {"expect": expect}, profile)


def dimension(profile: Profile) -> int:
    """0 for points, 1 for lines and 2 for polygons: the highest that it has. Else -1."""
    types = {_SINGLES.get(name, name) for name in profile.types}
    return max((n for n, name in enumerate(_BY_DIMENSION) if name in types), default=-1)


def _expectations(inputs: Inputs, profile: Profile) -> dict[str, Any]:
    if not profile.features or COLUMNS not in profile:
        return {}
    columns = profile[COLUMNS].by_name
    stored = inputs.batch_table.selection.relation.columns if inputs.in_table else {}
    generated = [name for name, column in stored.items() if column.generated]
    own = [n for n in columns if n not in generated and n.casefold() not in _ROW_NUMBERS]
    key = _key(inputs, profile, own, [n for n in own if n in stored and stored[n].in_primary_key])
    proposed = {
        "geometry_types": sorted({_SINGLES.get(name, name) for name in profile.types}),
        # JSON leaves out a column that has no value, so one that is mostly empty may come and go.
        "columns": [name for name in own if 2 * columns[name].filled > profile.features],
        "unique": key,
        "not_null": key,
    }
    return {name: value for name, value in proposed.items() if value} | _of_coverage(
        inputs, profile
    )


def _key(inputs: Inputs, profile: Profile, own: list[str], declared: list[str]) -> list[str]:
    """Any column of measurements is unique by chance, so a key must be declared, be named
    like one, or come first."""
    columns = profile[COLUMNS].by_name
    named = find_column(inputs.options.id_column, list(columns))
    likely = [
        *declared,
        *sorted(filter(_LIKE_A_KEY.search, own), key=lambda name: name.casefold() == "id"),
        *(name for name in own[:1] if columns[name].kinds == ("text",)),
    ]
    complete = [
        name for name in ([named] if named else likely) if columns[name].filled == profile.features
    ]
    tried = {name: Unique([name]) for name in complete[:_MOST_KEYS_TRIED]}
    found = inputs.batch.evaluate(list(tried.values())) if tried else Profile()
    return [name for name, unique in tried.items() if not found[unique].count][:1]


def _of_coverage(inputs: Inputs, profile: Profile) -> dict[str, bool]:
    if not second_stage.has_polygons(profile):
        return {}
    from spatial_health.topology.study import LayerToSearch

    edition = LayerToSearch(inputs.batch, profile.rows, second_stage.search_in(profile, inputs))
    if not edition.typical_area:
        return {}
    found = {fault.kind for fault in edition.faults(["overlap", "gap"])}
    return {f"no_{kind}s": True for kind in ("overlap", "gap") if kind not in found}

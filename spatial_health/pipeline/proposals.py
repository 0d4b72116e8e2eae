"""The expectations that a batch meets, as a start for a dataset's own."""

import re
from typing import Any

from spatial_health.common.names import find_column
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.values import Unique
from spatial_health.model.expectations import GEOMETRY_TYPES
from spatial_health.model.profile import Profile
from spatial_health.pipeline import second_stage
from spatial_health.pipeline.inputs import Inputs

_LIKE_A_KEY = re.compile(r"(id|key|code|pin|apn|nr|no|num|number|ref|fips|uprn)\d*$", re.IGNORECASE)
_MOST_KEYS_TRIED = 12


def expectations(inputs: Inputs, profile: Profile) -> dict[str, Any]:
    if not profile.features or COLUMNS not in profile:
        return {}
    singles = {
        multi: single
        for single in ("Point", "LineString", "Polygon")
        for multi in GEOMETRY_TYPES[single]
    }
    columns = profile[COLUMNS].by_name
    key = _key(inputs, profile)
    proposed = {
        "geometry_types": sorted({singles.get(name, name) for name in profile.types}),
        # JSON leaves out a column that has no value, so one that is mostly empty may come and go.
        "columns": [name for name, facts in columns.items() if 2 * facts.filled > profile.features],
        "unique": key,
        "not_null": key,
    }
    return {name: value for name, value in proposed.items() if value} | _of_coverage(
        inputs, profile
    )


def _key(inputs: Inputs, profile: Profile) -> list[str]:
    """Any column of measurements is unique by chance, so a key must be named like one, or come first."""
    columns = profile[COLUMNS].by_name
    generated = (
        []
        if inputs.options.path
        else [c.name for c in inputs.batch_table.selection.attribute_columns if c.generated]
    )
    own = [name for name in columns if name not in generated]
    named = find_column(inputs.options.id_column, own)
    likely = [
        *filter(_LIKE_A_KEY.search, own),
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
    from spatial_health.topology.study import Edition

    edition = Edition(inputs.batch, profile.rows, second_stage.search_in(profile, inputs))
    if not edition.typical_area:
        return {}
    found = {fault.kind for fault in edition.faults(["overlap", "gap"])}
    return {f"no_{kind}s": True for kind in ("overlap", "gap") if kind not in found}

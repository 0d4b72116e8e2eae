"""The part of `attributes` that holds the columns and the geometry types to `expect`."""

from collections.abc import Iterator

from spatial_health.checks import stated
from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.common.names import GEOMETRY_NAMES, find_column
from spatial_health.measures import values
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.condition import Condition
from spatial_health.model.errors import ConfigError, closest, suggest
from spatial_health.model.profile import Profile
from spatial_health.model.report import Measurement


def _names(*profiles: Profile | None) -> list[str]:
    own = [name for p in profiles if p and COLUMNS in p for name in p[COLUMNS].names]
    return list(dict.fromkeys([*own, *GEOMETRY_NAMES]))


def _resolve(evidence: Evidence) -> dict[str, str | None]:
    """The batch's own name for each column that is expected, or None if it is missing.

    A column is missing if it is required or was there before. Otherwise its name is misspelt.
    """
    expect, present = evidence.expect, _names(evidence.batch)
    earlier = [evidence.reference, *(past.profile for past in evidence.history)]
    before = _names(*earlier)
    keys = [name for key in expect.unique for name in key]
    named = [*expect.columns, *keys, *expect.not_null, *expect.allowed, *expect.between]
    named += [link.column for link in expect.links if link.column]
    found = {name: find_column(name, present) for name in named}
    for name, column in found.items():
        if column or find_column(name, before):
            continue
        always_otherwise = closest(name, present) in {*before} - {*GEOMETRY_NAMES}
        if always_otherwise or not find_column(name, expect.columns):
            raise ConfigError(
                f"expect names a column {name!r} that the batch does not have; {suggest(name, present)}"
            )
    return found


def conditions(evidence: Evidence) -> Iterator[Condition]:
    expect, found = evidence.expect, _resolve(evidence)
    if expect.geometry_types:
        yield values.of_types(expect.geometry_types, expect.accepted_types)
    keys = (tuple(found[name] for name in key) for key in expect.unique)
    yield from (values.Unique([*filter(None, key)]) for key in dict.fromkeys(keys) if all(key))
    yield from map(values.not_null, dict.fromkeys(filter(None, map(found.get, expect.not_null))))
    for name, allowed in expect.allowed.items():
        if column := found[name]:
            yield values.allowed(column, allowed)
    for name, ends in expect.between.items():
        if column := found[name]:
            yield values.between(column, *ends)


def evaluate(evidence: Evidence, max_ratio: float) -> Finding:
    found = _resolve(evidence)
    lacks_geometry = evidence.expect.needs_geometry and not evidence.batch.has_geometry
    if not (found or evidence.expect.geometry_types or lacks_geometry):
        return Finding.not_evaluated("there are no expectations")
    present = _names(evidence.batch)
    missing = [
        f"column {name!r} is missing"
        + (f" (did you mean {like!r}?)" if (like := closest(name, present)) else "")
        for name, column in found.items()
        if column is None
    ]
    missing += ["the table has no geometry, which expect asks for"] * lacks_geometry
    counted = Measurement(
        metric="gis.spatial.missing_column_count", value=len(missing), maximum=0, additive=True
    )
    columns = Finding(
        "; ".join(missing) or "the expected columns are there",
        [counted],
        next_step="Look for a change in the supplier's schema, or correct the name in expect.",
    )
    of_rows = stated.of_conditions(
        evidence,
        evidence.conditions["attributes"],
        metric="gis.spatial.unexpected_rows_ratio",
        max_ratio=max_ratio,
        all_hold="every row meets the expectations",
    )
    return stated.together(of_rows, columns) if found or missing else of_rows

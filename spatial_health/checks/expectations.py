"""The part of the `attributes` check that tests columns and geometry types against `expect`."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, time, timedelta
from functools import partial

from spatial_health.checks import stated
from spatial_health.checks.base import Finding, count_of
from spatial_health.checks.evidence import Evidence
from spatial_health.common.names import GEOMETRY_NAMES, LOADER_IDS, find_column, repeated
from spatial_health.common.wording import duration, first_few
from spatial_health.measures import values
from spatial_health.measures.columns import COLUMNS, ColumnFacts
from spatial_health.measures.condition import Condition
from spatial_health.model.errors import ConfigError, closest, suggest
from spatial_health.model.profile import Profile


def _names(*profiles: Profile | None) -> list[str]:
    own = [name for p in profiles if p and COLUMNS in p for name in p[COLUMNS].names]
    return list(dict.fromkeys([*own, *GEOMETRY_NAMES]))


def _resolve(evidence: Evidence) -> dict[str, str | None]:
    """Map each column named in `expect` to its name in the batch, or to None if it is missing.

    An absent column that is neither required nor seen before is a typo, and raises `ConfigError`.
    """
    expect = evidence.declared.expect
    present = _names(evidence.batch)
    earlier = [evidence.reference, *(past.profile for past in evidence.recorded.batches)]
    before = _names(*earlier)
    named = [*expect.columns, *expect.row_columns]
    found = {name: find_column(name, present) for name in named}
    for key, settings in expect.by_column.items():
        columns = filter(None, map(found.get, settings))
        for twice in repeated(columns):
            raise ConfigError(f"expect.{key} names the column {twice!r} twice")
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
    expect = evidence.declared.expect
    found = _resolve(evidence)
    if expect.no_other_columns and not expect.columns:
        raise ConfigError("expect.no_other_columns needs expect.columns")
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
    for name, kind in expect.types.items():
        if (column := found[name]) and kind != "text" and _kinds(evidence, column) != (kind,):
            yield values.of_kind(column, kind)
    yield from _recent_rows(evidence, found).values()


def _kinds(evidence: Evidence, column: str) -> tuple[str, ...]:
    """The column's types, as the file or table declares them."""
    return evidence.batch[COLUMNS].by_name.get(column, ColumnFacts()).kinds


def _recent_rows(evidence: Evidence, found: Mapping[str, str | None]) -> dict[str, Condition]:
    """Map each `fresh` column to a condition. Times over a day ahead count as placeholders."""
    due = now = datetime.now(UTC)
    if evidence.day and evidence.recorded.is_backfill:
        due = datetime.combine(evidence.day, time(), UTC)
    recent = partial(values.recent, before=now + timedelta(days=1))
    return {
        name: recent(
            column, due - timedelta(seconds=age), is_typed=_kinds(evidence, column) == ("time",)
        )
        for name, age in evidence.declared.expect.fresh.items()
        if (column := found[name])
    }


def _broken_by_columns(evidence: Evidence, found: Mapping[str, str | None]) -> Iterator[str]:
    expect, batch = evidence.declared.expect, evidence.batch
    for name, kind in expect.types.items():
        # Any value is valid as text, so test the column's type: a numeric one drops leading zeros.
        other = {"number", "boolean"} & {*_kinds(evidence, found[name] or "")}
        if kind == "text" and other:
            yield f"column {name!r} has the type {min(other)}, and should be text"
    for name, recent in _recent_rows(evidence, found).items():
        if not batch[recent].count:
            yield f"{name} is stale: no row has a time within the last {duration(expect.fresh[name])}"
    if expect.no_other_columns and COLUMNS in batch:
        listed = {found[name] for name in expect.columns}
        own = batch[COLUMNS].by_name
        if others := [n for n in own if n not in listed and n.casefold() not in LOADER_IDS]:
            yield f"expect.columns does not list {first_few([*map(repr, others)])}"


def evaluate(evidence: Evidence, max_ratio: float) -> Finding:
    found = _resolve(evidence)
    lacks_geometry = evidence.declared.expect.needs_geometry and not evidence.batch.has_geometry
    if not (found or evidence.declared.expect.geometry_types or lacks_geometry):
        return Finding.not_evaluated("there are no expectations")
    present = _names(evidence.batch)
    missing = [
        f"column {name!r} is missing"
        + (f" (did you mean {like!r}?)" if (like := closest(name, present)) else "")
        for name, column in found.items()
        if column is None
    ]
    if lacks_geometry:
        missing.append("the table has no geometry, which expect asks for")
    broken = [*_broken_by_columns(evidence, found)]
    columns = Finding(
        "; ".join([*missing, *broken]) or "the expected columns are there",
        [count_of("missing_column", len(missing)), count_of("column_contract_fault", len(broken))],
        next_step="Look for a change at the source, or correct expect.",
    )
    own = [own for own in evidence.conditions["attributes"] if not own.name.startswith("fresh.")]
    all_hold = "every row meets the expectations"
    of_rows = stated.of_conditions(evidence, own, "unexpected_rows", max_ratio, all_hold)
    return stated.together(of_rows, columns) if found or missing else of_rows

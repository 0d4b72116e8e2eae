"""The checks, in the order in which reports list them."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from pydantic.fields import FieldInfo

from spatial_health.checks import (
    attributes,
    change,
    consistency,
    crs,
    duplicates,
    extent,
    index,
    links,
    region,
    rules,
    topology,
    validity,
    values,
    volume,
)
from spatial_health.checks.base import Check, Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.layers import LAYERS
from spatial_health.editions import measure as edition
from spatial_health.measures.base import Measure, Request
from spatial_health.model.errors import ConfigError, first_line
from spatial_health.model.profile import NotMeasured

BUILT_IN = (
    validity.CHECK,
    crs.CHECK,
    extent.CHECK,
    volume.CHECK,
    index.CHECK,
    change.CHECK,
    duplicates.CHECK,
    attributes.CHECK,
    values.CHECK,
    consistency.CHECK,
    topology.CHECK,
    region.CHECK,
    rules.CHECK,
    links.CHECK,
)
ENTRY_POINT_GROUP = "spatial_health.checks"


@cache
def installed() -> tuple[Check, ...]:
    """The built-in checks, then those of other packages. One that does not load stops every run."""
    found = [*BUILT_IN]
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            check = entry.load()
        except Exception as error:
            raise ConfigError(
                f"the check {entry.value} does not load: {first_line(error)}"
            ) from error
        if not isinstance(check, Check):
            raise ConfigError(
                f"{entry.value} is listed as a check, but is a {type(check).__name__}"
            )
        found.append(check)
    names = {
        "checks": [LAYERS, *(check.name for check in found)],
        "thresholds": [name for check in found for name in check.thresholds.model_fields],
        "measures": [
            measure.name
            for measure in {m for check in found for m in (*check.measures, *check.also_measures)}
        ],
    }
    for kind, used in names.items():
        for name in Counter(used) - Counter(set(used)):
            raise ConfigError(f"two installed {kind} are named {name!r}")
    return tuple(found)


def thresholds() -> dict[str, FieldInfo]:
    return {n: field for check in installed() for n, field in check.thresholds.model_fields.items()}


def measures() -> tuple[Measure[Any], ...]:
    """All that the checks need."""
    return tuple(
        dict.fromkeys(
            measure for check in installed() for measure in (*check.measures, *check.also_measures)
        )
    )


def request(id_column: str | None, limits: Mapping[str, float], *, compares: bool) -> Request:
    """What to measure of a source. A small sample of its rows is enough where they can only warn."""
    is_exact = compares or limits.keys() & duplicates.Limits.model_fields.keys()
    rows = edition.MOST_ROWS if is_exact else edition.ROWS_FOR_A_GLANCE
    size = edition.MOST_BYTES if is_exact else edition.BYTES_FOR_A_GLANCE
    return Request(measures(), None, id_column, rows, size, compares)


def evaluate(check: Check, evidence: Evidence, limits: Mapping[str, float]) -> Finding:
    if check.needs_geometry and not evidence.batch.has_geometry:
        return Finding.not_evaluated("the table has no geometry")
    if not all(measure in evidence.batch for measure in check.measures):
        return Finding.not_evaluated("not for this kind of data")
    try:
        return check.evaluate(evidence, check.thresholds.model_validate(limits))
    except NotMeasured as missing:
        return Finding.not_evaluated(f"what it is compared with has no measure of its {missing}")

"""Finds the installed checks and runs them.

The built-in checks are imported lazily, so options can be validated and a scan started without
them. They import numpy, which must not be loaded while Airflow parses a DAG.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from pydantic.fields import FieldInfo

from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.layers import LAYERS
from spatial_health.checks.signals import OF_DUPLICATES
from spatial_health.common.names import repeated
from spatial_health.editions import measure as edition
from spatial_health.measures.base import Measure, Request
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError, first_line
from spatial_health.model.profile import NotMeasured

BUILT_IN = (
    "validity",
    "crs",
    "extent",
    "volume",
    "index",
    "change",
    "duplicates",
    "attributes",
    "values",
    "consistency",
    "topology",
    "region",
    "rules",
    "links",
)
"""The module names of the built-in checks, in report order."""
MEASURES = COUNTS, FAULTS, PLACES, edition.EDITION, COLUMNS
ENTRY_POINT_GROUP = "spatial_health.checks"


@cache
def plugins() -> tuple[Check, ...]:
    """Load the checks that other packages register. Raises `ConfigError` if one fails to load."""
    found = []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            found.append(check := entry.load())
        except Exception as error:
            cause = first_line(error)
            raise ConfigError(f"the check {entry.value} does not load: {cause}") from error
        if not isinstance(check, Check):
            kind = type(check).__name__
            raise ConfigError(f"{entry.value} is listed as a check, but is a {kind}")
    models = Limits, *(check.thresholds for check in found)
    for kind, used in {
        "checks": [LAYERS, *BUILT_IN, *(check.name for check in found)],
        "thresholds": [name for model in models for name in model.model_fields],
        "measures": [measure.name for measure in _measures_with(found)],
    }.items():
        for name in repeated(used):
            raise ConfigError(f"two installed {kind} are named {name!r}")
    return tuple(found)


def installed() -> tuple[Check, ...]:
    return *(import_module(f"{__name__}.{name}").CHECK for name in BUILT_IN), *plugins()


def names() -> tuple[str, ...]:
    return *BUILT_IN, *(check.name for check in plugins()), LAYERS


def threshold_models() -> tuple[type[Thresholds], ...]:
    return Limits, *(check.thresholds for check in plugins())


def thresholds() -> dict[str, FieldInfo]:
    return {name: own for model in threshold_models() for name, own in model.model_fields.items()}


def measures() -> tuple[Measure[Any], ...]:
    return _measures_with(plugins())


def _measures_with(checks: Iterable[Check]) -> tuple[Measure[Any], ...]:
    more = (measure for check in checks for measure in check.measures)
    return tuple(dict.fromkeys((*MEASURES, *more)))


def request(id_column: str | None, limits: Mapping[str, float], *, compares: bool) -> Request:
    """Say what a source must measure. A small row sample is enough if duplicates can only warn."""
    is_exact = compares or any(f"max_{name}" in limits for name in OF_DUPLICATES)
    rows = edition.MOST_ROWS if is_exact else edition.SMALL_SAMPLE_ROWS
    size = edition.MOST_BYTES if is_exact else edition.SMALL_SAMPLE_BYTES
    return Request(measures(), None, id_column, rows, size, compares)


def evaluate(check: Check, evidence: Evidence, limits: Mapping[str, float]) -> Finding:
    if check.needs_geometry and not evidence.batch.has_geometry:
        return Finding.not_evaluated("the table has no geometry")
    if not all(measure in evidence.batch for measure in check.measures):
        return Finding.not_evaluated("not for this kind of data")
    try:
        return check.evaluate(evidence, check.thresholds.model_validate(limits))
    except NotMeasured as missing:
        return Finding.not_evaluated(f"the earlier data has no {missing} measure")

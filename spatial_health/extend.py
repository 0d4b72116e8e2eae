"""What a check from another package needs. See docs/extending.md."""

from spatial_health.checks.base import Check, Finding, Mark, Thresholds
from spatial_health.checks.evidence import Evidence
from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.measures.flag import Flag
from spatial_health.model.base import State
from spatial_health.model.report import Measurement, Verdict

__all__ = [
    "Check",
    "Evidence",
    "Finding",
    "Flag",
    "Group",
    "Mark",
    "Measure",
    "Measurement",
    "Query",
    "Request",
    "State",
    "Table",
    "Thresholds",
    "Verdict",
]

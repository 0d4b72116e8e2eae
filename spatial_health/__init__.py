"""A data-quality gate for spatial data."""

from spatial_health.api import check
from spatial_health.errors import ConfigError, CouldNotCheck, SpatialHealthError
from spatial_health.options import Options
from spatial_health.profile import Offender, Profile
from spatial_health.report import CheckResult, Measurement, Report, Verdict

__all__ = [
    "CheckResult",
    "ConfigError",
    "CouldNotCheck",
    "Measurement",
    "Offender",
    "Options",
    "Profile",
    "Report",
    "SpatialHealthError",
    "Verdict",
    "check",
]

"""A data-quality gate for spatial data."""

from spatial_health.api import check, verify
from spatial_health.config.options import Options
from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError
from spatial_health.model.expectations import Expect, Rule
from spatial_health.model.profile import Profile
from spatial_health.model.report import CheckResult, Measurement, Report, Verdict
from spatial_health.model.rows import Offender
from spatial_health.model.verification import Verification

__all__ = [
    "CheckResult",
    "ConfigError",
    "CouldNotCheck",
    "Expect",
    "Measurement",
    "Offender",
    "Options",
    "Profile",
    "Report",
    "Rule",
    "SpatialHealthError",
    "Verdict",
    "Verification",
    "check",
    "verify",
]

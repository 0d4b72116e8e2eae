"""A data-quality gate for spatial data.

These names are imported on first use, so that the command can tune the garbage collector first.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spatial_health.api import check, verify
    from spatial_health.config.options import Options
    from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError
    from spatial_health.model.expectations import Expect, Rule
    from spatial_health.model.profile import Profile
    from spatial_health.model.report import CheckResult, Measurement, Report, Verdict
    from spatial_health.model.rows import Offender
    from spatial_health.model.verification import Verification

_MODULES = {
    **dict.fromkeys(("check", "verify"), "api"),
    **dict.fromkeys(("ConfigError", "CouldNotCheck", "SpatialHealthError"), "model.errors"),
    **dict.fromkeys(("CheckResult", "Measurement", "Report", "Verdict"), "model.report"),
    **dict.fromkeys(("Expect", "Rule"), "model.expectations"),
    "Offender": "model.rows",
    "Options": "config.options",
    "Profile": "model.profile",
    "Verification": "model.verification",
}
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


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]

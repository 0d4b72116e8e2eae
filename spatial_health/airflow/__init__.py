"""The gate for Airflow 3."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spatial_health.airflow.gate import SpatialHealthGate
    from spatial_health.airflow.outcomes import gate_outcomes

__all__ = ["SpatialHealthGate", "gate_outcomes"]
_MODULES = {"SpatialHealthGate": "gate", "gate_outcomes": "outcomes"}


def __getattr__(name: str) -> Any:
    # Imported on demand: Airflow loads this package for `get_provider_info` while it starts up.
    if name not in _MODULES:
        raise AttributeError(name)
    try:
        import_module("airflow.sdk")
    except ModuleNotFoundError:
        raise ImportError(
            "the gate needs Airflow 3: pip install 'spatial-health[airflow]'"
        ) from None
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "spatial-health",
        "name": "Spatial Health",
        "description": "A data-quality gate for spatial data.",
        "versions": [version("spatial-health")],
        "operators": [
            {"integration-name": "Spatial Health", "python-modules": [f"{__name__}.operator"]}
        ],
        "extra-links": [f"{__name__}.links.ReportLink"],
    }

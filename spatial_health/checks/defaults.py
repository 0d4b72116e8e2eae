"""The thresholds of the built-in checks."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from spatial_health.checks.base import Thresholds
from spatial_health.checks.signals import SIGNALS
from spatial_health.compare.constants import DRIFT_METERS

_FARTHEST = 1e5
"""The largest tolerance, in metres."""


def _number(default: float | None, description: str, **more: Any) -> Any:
    return Field(default, ge=0, description=description, **more)


def _share(default: float, of_what: str) -> Any:
    return _number(default, f"share of {of_what}", le=1)


def _learned(description: str, metric: str, **more: Any) -> Any:
    """A threshold that is learned from history unless it is set. `metric` is what it limits."""
    return _number(None, description, json_schema_extra={"metric": metric}, **more)


class _Fixed(Thresholds):
    max_invalid_ratio: float = _share(0.005, "bad rows allowed")
    max_nodata_ratio: float = _share(1, "a raster that may be nodata; 100% always breaches")
    max_crs_mismatches: int = _number(0, "features allowed in a wrong CRS")

    max_drift_meters: float = _number(DRIFT_METERS, "ground metres of drift allowed")
    area_tolerance: float | None = _learned(
        "snapshot: bounding box within 1 ± this of the reference's", "gis.spatial.extent_area_ratio"
    )
    incremental_margin: float = _number(0.1, "incremental: margin on each side, as a share")
    max_stray_ratio: float = _share(0, "rows that may be strays")
    max_tile_gap: float = _number(20, "tile sizes that a tile may lie from the rest")
    settled_after_batches: int = _number(5, "incremental: batches without growth to fix the area")
    min_features: int = _number(1, "fewest rows that a batch may have")

    min_index_utilization: float = _share(0.65, "scans that must use the spatial index")
    min_index_scans: int = _number(1000, "utilization is judged above this many scans")
    min_index_rows: int = _number(10_000, "utilization is judged from this many rows")

    max_value_excess: float = _number(2, "tiles: excess over the usual range, as a multiple of it")
    max_nodata_excess: float = _number(0.5, "tiles: share of nodata allowed above all others")

    sliver_meters: float = _number(0.5, "overlaps and gaps up to this wide pass", le=_FARTHEST)
    sliver_square_meters: float = _number(1, "overlaps and gaps up to this large pass")
    undershoot_meters: float = _number(1, "lines this near must meet", gt=0, le=_FARTHEST)
    max_topology_fault_ratio: float = _number(0, "faults allowed, as a share of the rows")

    max_unexpected_rows_ratio: float = _share(0, "rows that may break each expectation")
    max_rule_failed_ratio: float = _share(0, "rows that may break each rule")
    max_outside_region_ratio: float = _share(0, "rows that may lie outside the boundary")
    region_tolerance_meters: float = _number(1, "metres allowed past the boundary", le=1e6)
    max_broken_link_ratio: float = _share(0, "rows that may break each link")
    link_tolerance_meters: float = _number(0.01, "metres allowed past a linked row", le=_FARTHEST)


_OF_SIGNALS: dict[str, Any] = {
    signal.threshold or f"max_{name}": (
        float | None,
        _learned(signal.description, signal.metric or f"gis.spatial.{name}", le=signal.most),
    )
    for name, signal in SIGNALS.items()
    if signal.description
}
if TYPE_CHECKING:
    Limits = _Fixed
else:
    Limits = create_model("Limits", __base__=_Fixed, **_OF_SIGNALS)

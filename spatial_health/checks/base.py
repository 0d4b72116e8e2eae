"""What every check is given, and the wording that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from spatial_health import geodesy
from spatial_health.profile import Crs, Load, Profile, TableIndex
from spatial_health.report import CheckResult, Verdict

FIRST_LOAD = "the reference is empty (a first load?), so the batch was not compared with it"
# Reprojecting the same features moves a box's edge by less than this.
_INSIDE_METERS = 5.0


class Thresholds(BaseModel):
    """The base of each check's thresholds. Their names are unique across all checks."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    batch: Profile
    reference: Profile | None = None
    reference_still_growing: bool = False
    """The reference is the union of early increments, so a batch beyond it may just be new."""
    load: Load = "snapshot"
    expected_crs: Crs | None = None
    indexes: tuple[TableIndex, ...] = ()


@dataclass(frozen=True)
class Check:
    """A pure function of the evidence, its thresholds and the verdict chosen for a breach.

    That verdict is None unless the dataset sets one, and the check then uses its own.
    """

    name: str
    thresholds: type[Thresholds]
    evaluate: Callable[[Evidence, Any, Verdict | None], CheckResult]


def incremental_hint(evidence: Evidence) -> str:
    """What to add to a snapshot's breach if it may be an increment under the wrong name."""
    comparison = evidence.reference and geodesy.compare(evidence.batch, evidence.reference)
    if comparison and comparison.reach(margin=0) <= _INSIDE_METERS:
        return (
            ". It lies wholly inside the reference: if it is a part of it, set load to incremental"
        )
    return ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float, *limits: float) -> str:
    """`value` in few digits, but enough to tell it from the limits that it is not equal to."""
    for digits in range(3, 17):
        rounded = float(f"{value:.{digits}g}")
        if all(
            (rounded > limit, rounded < limit) == (value > limit, value < limit) for limit in limits
        ):
            break
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{rounded:.15g}"


def percent(ratio: float, *limits: float) -> str:
    return figure(ratio * 100, *(limit * 100 for limit in limits)) + "%"

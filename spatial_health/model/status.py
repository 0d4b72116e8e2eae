"""The dataset status that is exported to Prometheus, from a ledger or from one report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from spatial_health.model.report import Report

Breach = tuple[str, str]
"""(check, breached metric)."""


@dataclass(frozen=True, kw_only=True)
class DatasetStatus:
    name: str
    owner: str | None = None
    latest: Sequence[Report] = ()
    """The items of its latest batch."""
    last_run_at: float | None = None
    expected_interval: float | None = None
    runs: Mapping[str, int] | None = None
    """Run counts by verdict. This and `quarantined` are None without a ledger."""
    quarantined: int | None = None
    last_breach_at: Mapping[Breach, float] = field(default_factory=dict)
    streaks: Mapping[str, int] = field(default_factory=dict)
    """By check, the number of consecutive latest batches that breached it."""

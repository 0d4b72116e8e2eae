"""How a dataset stands: what Prometheus is told, from a ledger or from one report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from spatial_health.model.report import Report

Breach = tuple[str, str]
"""A check, and its metric that is past its limit."""


@dataclass(frozen=True, kw_only=True)
class DatasetStatus:
    name: str
    owner: str | None = None
    latest: Sequence[Report] = ()
    """The items of its latest batch."""
    last_run_at: float | None = None
    expected_interval: float | None = None
    runs: Mapping[str, int] | None = None
    """Counts by verdict. None without a ledger, as is `quarantined`."""
    quarantined: int | None = None
    last_breach_at: Mapping[Breach, float] = field(default_factory=dict)
    streaks: Mapping[str, int] = field(default_factory=dict)
    """By check, how many of the latest batches in a row breached it."""

"""What a dataset's accepted batches add up to, for use in place of a reference."""

import sys
from dataclasses import dataclass
from datetime import UTC, datetime

from spatial_health.checks.extent import Limits
from spatial_health.geo import geodesy
from spatial_health.ledger.database import Transaction
from spatial_health.model.base import Frozen
from spatial_health.model.profile import Load, Profile, merge_profiles
from spatial_health.model.report import Report

EVERYTHING = sys.maxsize


class Seed(Frozen):
    """A reference that was profiled once, to start a baseline from."""

    reference: str
    profile: Profile
    at: datetime


class Baseline(Frozen):
    seed: Seed | None = None
    union: Profile = Profile()
    """The seed and every accepted batch."""
    grown_by_batch: int = 0
    """The number of the last batch that reached beyond the union."""
    settled: bool = False


@dataclass(frozen=True)
class Reference:
    profile: Profile
    label: str
    still_growing: bool = False


def get(sql: Transaction, dataset: str) -> Baseline:
    row = sql.one("baseline_get", dataset=dataset)
    return Baseline.model_validate_json(row.baseline) if row else Baseline()


def _save(sql: Transaction, dataset: str, baseline: Baseline) -> None:
    sql("baseline_save", dataset=dataset, baseline=baseline.model_dump_json())


def _outline(profile: Profile) -> Profile:
    return profile.only("counts", "places")


def reset(
    sql: Transaction, dataset: str, reference: str = "", profile: Profile | None = None
) -> None:
    """Forget the accepted batches, and start again from nothing or from a reference's profile."""
    sql("baseline_clear", dataset=dataset)
    baseline = Baseline()
    if profile is not None:
        seed = Seed(reference=reference, profile=_outline(profile), at=datetime.now(UTC))
        baseline = Baseline(seed=seed, union=seed.profile, settled=profile.frame is not None)
    _save(sql, dataset, baseline)


def is_settled(
    sql: Transaction, dataset: str, baseline: Baseline, limits: Limits, besides: int = 0
) -> bool:
    """Whether the union has stopped growing. Batch number `besides` may have more items to come."""
    wanted = limits.settled_after_batches
    since = {"after": baseline.grown_by_batch, "besides": besides, "limit": wanted}
    return (
        baseline.settled
        or sql.one("baseline_batches_since", dataset=dataset, **since).batches >= wanted
    )


def reference(
    sql: Transaction,
    dataset: str,
    load: Load,
    limits: Limits,
    *,
    batch_number: int = 0,
    before: int = EVERYTHING,
) -> Reference:
    """What a batch is compared with. A snapshot sees only the runs `before` that id."""
    baseline = get(sql, dataset)
    if load == "incremental":
        growing = not is_settled(sql, dataset, baseline, limits, besides=batch_number)
        return Reference(baseline.union, "the baseline (all accepted batches)", growing)
    if latest := sql.one("baseline_runs", dataset=dataset, before=before, limit=1):
        profile = Report.model_validate_json(latest.report).profile
        return Reference(profile, f"the baseline (batch {latest.batch_id})")
    if seed := baseline.seed:
        return Reference(seed.profile, f"the baseline ({seed.reference}, as of {seed.at:%Y-%m-%d})")
    return Reference(Profile(), "the baseline (no accepted batch yet)")


def accept(
    sql: Transaction, dataset: str, profile: Profile, batch_number: int, limits: Limits
) -> None:
    baseline = get(sql, dataset)
    comparison = geodesy.compare(profile, baseline.union)
    grew = (
        comparison is None or comparison.reach(limits.incremental_margin) > limits.max_drift_meters
    )
    changes = {
        "union": baseline.union.merge(_outline(profile)),
        # Once settled it stays so: a released annexation must not open the gate again.
        "settled": is_settled(sql, dataset, baseline, limits, batch_number),
        "grown_by_batch": max(baseline.grown_by_batch, batch_number if grew else 0),
    }
    _save(sql, dataset, baseline.model_copy(update=changes))


def rebuild(sql: Transaction, dataset: str) -> None:
    """Work the union out afresh, after a run has left the baseline."""
    baseline = get(sql, dataset)
    rows = sql("baseline_runs", dataset=dataset, before=EVERYTHING, limit=EVERYTHING)
    profiles = [_outline(Report.model_validate_json(row.report).profile) for row in rows]
    union = merge_profiles([*profiles, baseline.seed.profile if baseline.seed else Profile()])
    _save(sql, dataset, baseline.model_copy(update={"union": union}))

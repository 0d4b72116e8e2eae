"""What a dataset's accepted batches say of its next one.

Nothing here is kept up to date as batches come and go. It is worked out from the accepted runs
each time, so a run that leaves the baseline leaves no trace in it.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import PurePath
from typing import Any

from spatial_health.checks.base import Past
from spatial_health.checks.extent import Limits
from spatial_health.common.dates import without_dates
from spatial_health.compare.area import Accepted, Area, Outline
from spatial_health.ledger.database import Transaction
from spatial_health.model.base import Frozen
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report

HISTORY_BATCHES = 10
MOST_RUNS = 5000
AREA_LABEL = "the baseline (all accepted batches)"


class Seed(Frozen):
    """A reference that was profiled once, to start a baseline from."""

    reference: str
    profile: Profile
    at: datetime


class _Stored(Frozen):
    seed: Seed | None = None


@dataclass(frozen=True, kw_only=True)
class Viewpoint:
    """The item that is to be compared. By default, one of a batch that is yet to come."""

    batch_id: str = ""
    item: str = ""
    batch_number: int = sys.maxsize
    batch_date: str = "9"


def reset(
    sql: Transaction, dataset: str, reference: str = "", profile: Profile | None = None
) -> None:
    """Forget the accepted batches, and start again from nothing or from a reference's profile."""
    sql("baseline_clear", dataset=dataset)
    seed = (
        None
        if profile is None
        else Seed(reference=reference, profile=profile, at=datetime.now(UTC))
    )
    sql("baseline_save", dataset=dataset, baseline=_Stored(seed=seed).model_dump_json())


def seed_of(sql: Transaction, dataset: str) -> Seed | None:
    row = sql.one("baseline_get", dataset=dataset)
    return _Stored.model_validate_json(row.baseline).seed if row else None


def frame_of(sql: Transaction, dataset: str, seed: Seed | None) -> Crs | None:
    """The CRS in which the next batch will be compared."""
    if latest := sql.one("baseline_accepted", dataset=dataset, limit=1):
        return Outline.model_validate_json(latest.outline).crs
    return seed.profile.frame if seed else None


@dataclass
class Baseline:
    sql: Transaction
    dataset: str
    view: Viewpoint

    @cached_property
    def seed(self) -> Seed | None:
        return seed_of(self.sql, self.dataset)

    @cached_property
    def _runs(self) -> list[Any]:
        """Newest first. On a rerun or a reload, the item is left out of its own baseline."""
        runs = self.sql("baseline_accepted", dataset=self.dataset, limit=MOST_RUNS)
        return [
            r for r in runs if (r.batch_number, r.item) != (self.view.batch_number, self.view.item)
        ]

    def area(self, limits: Limits) -> Area:
        accepted = [
            Accepted(run.batch_number, Outline.model_validate_json(run.outline), bool(run.released))
            for run in reversed(self._runs)
        ]
        return Area.of(
            Outline.of(self.seed.profile) if self.seed else None,
            accepted,
            margin=limits.incremental_margin,
            settled_after=limits.settled_after_batches,
            open_batch=self.view.batch_number,
        )

    def history(self, *, any_item: bool = False) -> list[Past]:
        """This item's forerunners in the batches before its own, newest first."""
        runs = self._runs if any_item else self._forerunners()
        return [self._past(run) for run in runs[:HISTORY_BATCHES]]

    def snapshot(self, history: Sequence[Past]) -> tuple[Profile, str]:
        """What a snapshot is compared with, and what to call that."""
        if history:
            return history[0].profile, f"the baseline (batch {history[0].batch_id})"
        if seed := self.seed:
            return seed.profile, f"the baseline ({seed.reference}, as of {seed.at:%Y-%m-%d})"
        return (
            Profile(),
            f"the baseline (no accepted {'file of this name' if self._runs else 'batch'} yet)",
        )

    def _forerunners(self) -> list[Any]:
        view = self.view
        batches = [list(runs) for _, runs in groupby(self._runs, lambda run: run.batch_number)]
        own = _name(view)
        # A file that has come together with this one is another part of the dataset.
        other_parts = {
            name
            for runs in batches
            if own in (names := {*map(_name, runs)}) or runs[0].batch_number == view.batch_number
            for name in names - {own}
        }
        chosen = []
        for runs in (runs for runs in batches if runs[0].batch_number != view.batch_number):
            candidates = [run for run in runs if _name(run) not in other_parts]
            for found in (
                [run for run in candidates if _name(run) == own],
                [run for run in candidates if _name(run).name == own.name],
                candidates,
            ):
                if len(found) == 1 or (found and _name(found[0]) == own):
                    chosen.append(found[0])
                    break
        position = view.batch_date, view.batch_number
        earlier = [run for run in chosen if (run.batch_date, run.batch_number) < position]
        # A backfill from before all others is compared with the oldest that was there when it came.
        return earlier or [run for run in chosen if run.batch_number < view.batch_number][-1:]

    def _past(self, run: Any) -> Past:
        row = self.sql.one("baseline_profile", id=run.id)
        report = Report.model_validate_json(row.report)
        return Past(
            batch_id=run.batch_id,
            profile=Profile.model_validate_json(row.profile) if row.profile else report.profile,
            metrics=report.metrics,
            breached=frozenset(check.name for check in report.checks if check.breached),
        )


def _name(run: Any) -> PurePath:
    return _without_batch(run.item, run.batch_id)


@lru_cache(maxsize=2 * MOST_RUNS)
def _without_batch(item: str, batch_id: str) -> PurePath:
    """An item's path without what changes from batch to batch."""
    before, found, after = item.rpartition(batch_id or "\0")
    whole_word = found and item != batch_id and not (before[-1:].isalnum() or after[:1].isalnum())
    return PurePath(without_dates(before + after if whole_word else item))

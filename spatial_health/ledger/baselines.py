"""The baseline: what a dataset's accepted batches lead us to expect of the next one.

It is recomputed from the accepted runs each time, never updated incrementally, so removing a run
removes all of its influence.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain, groupby, zip_longest
from pathlib import PurePath
from typing import Any

from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import AcceptedBatch, BatchName, Record
from spatial_health.checks.history import RECENT_BATCHES
from spatial_health.common.dates import day_in
from spatial_health.common.names import of_original
from spatial_health.compare.area import Accepted, Area, Outline
from spatial_health.editions.measure import with_edition
from spatial_health.ledger.identity import RunKey, part_of
from spatial_health.ledger.kept_editions import SEED, KeptEditions
from spatial_health.ledger.seeds import Seed, has_lost_seed, seed_of
from spatial_health.ledger.series import WHOLE, Series, stored_names
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report

HISTORY_BATCHES = 10
RECORD_BATCHES = 420
"""Enough for a daily batch to be compared with the same season of the year before."""
MOST_RUNS = 5000
AREA_LABEL = "the baseline (all accepted batches)"


def dataset_among(sql: Transaction, names: Sequence[str]) -> str:
    """The first of the candidate names that the ledger knows, or else the first."""
    return next((name for name in names if sql("baseline_datasets", dataset=name)), names[0])


def has_deliveries(sql: Transaction, dataset: str) -> bool:
    return any(row.layer == WHOLE for row in sql("baseline_layers", dataset=dataset))


def all_series(sql: Transaction, dataset: str | None) -> Iterator[Series]:
    for known in sql("baseline_datasets", dataset=dataset or ""):
        layers = [row.layer for row in sql("baseline_layers", dataset=known.name)] or [""]
        yield from (Series.of(known.name, layer) for layer in layers if layer != WHOLE)


@dataclass
class Baseline:
    sql: Transaction
    series: Series
    key: RunKey = field(default_factory=RunKey)
    """The run that is compared with it."""
    editions: KeptEditions | None = None
    """If None, profiles are returned without their rows."""
    profiles: dict[tuple[int, str], Profile] = field(default_factory=dict)
    """A cache of loaded profiles, by run id and layer."""

    def read_all(self) -> None:
        """Cache what the other methods read, so that they work after the transaction has ended."""
        _ = self.has_history, self.identical_to, self._records, self.seed_with_rows()
        _ = self.anchor(), self.history(any_item=True), self.history() or tuple(self.predecessors())

    @cached_property
    def has_history(self) -> bool:
        """Whether the dataset has ever accepted another batch, or has lost its seed."""
        has_accepted = self.sql.one("baseline_past", **vars(self.key)).has_history
        return bool(has_accepted) or has_lost_seed(self.sql, self.series.dataset)

    @cached_property
    def identical_to(self) -> BatchName | None:
        """The latest of the earlier accepted batches that had exactly the same data."""
        row = self.sql.one("baseline_identical", **vars(self.key))
        return BatchName(row.batch_number, row.batch_id) if row else None

    @cached_property
    def _kept(self) -> dict[tuple[int, str], Any]:
        listed = self.editions.within(self.sql).listed() if self.editions else ()
        return {(row.run_id, row.layer): row for row in listed}

    def _is_kept(self, run: Any) -> bool:
        return (run.id, run.layer) in self._kept

    def _with_rows(self, profile: Profile, run_id: int, layer: str) -> Profile:
        if self.editions and (row := self._kept.get((run_id, layer))):
            return with_edition(profile, self.editions.load(row))
        return profile

    def fetch(self, past: AcceptedBatch) -> None:
        """Prefetch a past edition's rows, so that other threads can unpack them."""
        for layer in {self.series.layer, self.series.earlier}:
            if self.editions and (row := self._kept.get((past.run_id, layer))):
                self.editions.stored(row).fetch()

    @cached_property
    def seed(self) -> Seed | None:
        return None if self.series.earlier else seed_of(self.sql, self.series.dataset)

    @cached_property
    def _accepted(self) -> list[Any]:
        return self.sql("baseline_accepted", **asdict(self.series), limit=MOST_RUNS)

    @cached_property
    def _own(self) -> Any:
        """The accepted run of this same item and batch, if there is one."""
        return next(filter(self.key.has_item_of, self._accepted), None)

    @property
    def is_rerun(self) -> bool:
        return self.key.has_data_of(self._own)

    @cached_property
    def _runs(self) -> list[Any]:
        """Newest first. On a rerun or a reload, the item is left out of its own baseline."""
        return [run for run in self._accepted if run is not self._own]

    @cached_property
    def _predecessors(self) -> list[Any]:
        """Accepted runs to compare with if no earlier batch has this file. Namesakes come first.

        A rerun is not compared with runs that came after it.
        """
        runs = [run for run in self._accepted if not self.is_rerun or run.id < self._own.id]
        name = _name(self.key)
        runs.sort(key=lambda run: (_name(run) != name, not self._is_kept(run)))
        return runs[:HISTORY_BATCHES]

    @property
    def is_empty(self) -> bool:
        return not (self._accepted or self.seed)

    def predecessors(self) -> Iterator[tuple[AcceptedBatch, bool]]:
        """Each candidate, and whether its name matches this item's, ignoring copy suffixes."""
        name = of_original(str(_name(self.key)))
        return (
            (self._past(run), of_original(str(_name(run))) == name) for run in self._predecessors
        )

    def basis(self, *, any_item: bool) -> tuple[set[int], BatchName | None]:
        """The run ids and the identical batch that a verdict depends on."""
        lineage = [run for some in self._lineage for run in some]
        runs = self._accepted if any_item or not lineage else lineage
        return {run.id for run in runs}, self.identical_to

    def area(self, limits: Limits) -> Area:
        accepted = [
            Accepted(run.batch_number, Outline.model_validate_json(run.outline), bool(run.released))
            for run in reversed(self._runs or self._predecessors)
        ]
        return Area.of(
            Outline.of(self.seed.profile) if self.seed else None,
            accepted,
            margin=limits.incremental_margin,
            settled_after=limits.settled_after_batches,
            open_batch=self.key.batch_number,
        )

    def history(self, *, any_item: bool = False) -> list[AcceptedBatch]:
        """The same file in the preceding batches, newest first.

        If the nearest edition has been pruned, as for an old backfill, use the nearest kept ones.
        """
        earlier, later = (self._runs, []) if any_item else self._lineage
        runs = earlier or later
        if runs and not self._is_kept(runs[0]):
            nearest_first = chain.from_iterable(zip_longest(earlier, later))
            runs = [run for run in nearest_first if run and self._is_kept(run)] or runs
        return [self._past(run) for run in runs[:HISTORY_BATCHES]]

    def before(self) -> list[Any]:
        """The accepted runs of all earlier batches, whatever their files are called. Newest first."""
        key = self.key
        if any(run.batch_number == key.batch_number for run in self._runs):
            raise ConfigError(
                f"batch {key.batch_id} has been accepted from another file: check all files of a "
                "load of changes together, or give each a batch id of its own"
            )
        return [run for run in self._runs if _order(run) < _order(key)]

    def records(self, *, any_item: bool = False) -> list[Record]:
        earlier, later = (self._runs, []) if any_item else self._lineage
        known = self._records
        return [known[run.id] for run in earlier or later if run.id in known][:RECORD_BATCHES]

    @cached_property
    def _records(self) -> dict[int, Record]:
        stored = {
            row.id: row.numbers for row in self.sql("baseline_numbers", **asdict(self.series))
        }
        return {
            run.id: Record(
                numbers=(own := json.loads(stored[run.id]))["numbers"],
                unusual=frozenset(own["unusual"]),
                day=day_in(run.batch_id),
            )
            for run in self._runs
            if run.id in stored
        }

    def anchor(self) -> AcceptedBatch | None:
        """An older accepted snapshot, to catch slow drift. Never from before a released outlier."""
        earlier = self._lineage[0][: RECENT_BATCHES + 1]
        end = next((n for n, run in enumerate(earlier) if run.unusual), len(earlier))
        kept = [run for run in earlier[1 : end + 1] if self._is_kept(run)]
        return self._past(kept[-1]) if kept else None

    def seed_with_rows(self) -> Profile:
        return self._with_rows(self.seed.profile, SEED, "") if self.seed else Profile()

    def snapshot(self, history: Sequence[AcceptedBatch]) -> tuple[Profile, str]:
        """The profile that a snapshot is compared with, and its label."""
        if history:
            return history[0].profile, f"the baseline (batch {history[0].batch.id})"
        if seed := self.seed:
            return (
                self.seed_with_rows(),
                f"the baseline ({seed.reference}, as of {seed.at:%Y-%m-%d})",
            )
        if self._own:
            missing = "batch before this one"
        elif self._runs:
            missing = "file of this name yet"
        else:
            missing = "batch is left" if self.has_history else "batch yet"
        return Profile(), f"the baseline (no accepted {missing})"

    @cached_property
    def _lineage(self) -> tuple[list[Any], list[Any]]:
        """The same file in earlier batches, and in later-dated ones seen before. Nearest first."""
        key = self.key
        batches = [list(runs) for _, runs in groupby(self._runs, lambda run: run.batch_number)]
        own = _name(key)
        # A file that shared a batch with this one is another part of the dataset, not a version.
        other_parts = {
            name
            for runs in batches
            if own in (names := {*map(_name, runs)}) or runs[0].batch_number == key.batch_number
            for name in names - {own}
        }
        chosen = []
        for runs in (runs for runs in batches if runs[0].batch_number != key.batch_number):
            candidates = [run for run in runs if _name(run) not in other_parts]
            for found in (
                [run for run in candidates if _name(run) == own],
                [run for run in candidates if _name(run).name == own.name],
                candidates,
            ):
                if len(found) == 1 or (found and _name(found[0]) == own):
                    chosen.append(found[0])
                    break
        earlier = [run for run in chosen if _order(run) < _order(key)]
        arrived = (run for run in chosen if run.batch_number < key.batch_number)
        later = [run for run in arrived if _order(run) > _order(key)]
        return earlier, later[::-1]

    def latest(self) -> tuple[str, Profile] | None:
        """The item and the profile of the nearest batch, without its rows."""
        earlier, later = self._lineage
        runs = earlier or later or self._predecessors
        return next(((run.item, self._profile(run)) for run in runs), None)

    def _profile(self, run: Any) -> Profile:
        row = self.sql.one("baseline_profile", id=run.id, layer=run.layer)
        if row.profile is not None:
            return Profile.model_validate_json(row.profile)
        report = Report.model_validate_json(row.report)
        stored = stored_names(report.layers)
        own = (layer for name, layer in report.layers.items() if stored[name] == run.layer)
        return next(own, report).profile

    def _past(self, run: Any) -> AcceptedBatch:
        if (own := (run.id, run.layer)) not in self.profiles:
            self.profiles[own] = self._profile(run)
        profile = self._with_rows(self.profiles[own], *own)
        steps = (n for some in self._lineage for n, own in enumerate(some, 1) if own.id == run.id)
        return AcceptedBatch(
            run_id=run.id,
            batch=BatchName(run.batch_number, run.batch_id),
            steps=next(steps, 1),
            released=bool(run.unusual),
            profile=profile,
        )


def _order(run: Any) -> tuple[str, int]:
    return run.batch_date, run.batch_number


def _name(run: Any) -> PurePath:
    return part_of(run.item, run.batch_id)

"""One run's use of the ledger: read the history before the checks, and record the result after."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from spatial_health.common.dates import is_ambiguous
from spatial_health.config.options import Options
from spatial_health.ledger import (
    acceptance,
    baselines,
    errors,
    exceptions,
    frozen,
    holds,
    index_usage,
    rules,
)
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger, Transaction
from spatial_health.ledger.history import History, Known
from spatial_health.ledger.identity import Position, RunKey, date_of, public_fingerprint
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.ledger.relatives import Relative, relatives_of
from spatial_health.ledger.runs import RunState
from spatial_health.ledger.saving import Kept, is_accepted, save_run
from spatial_health.ledger.series import CHANGES, WHOLE, Series
from spatial_health.model.indexes import TableIndex
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report, RowValues

if TYPE_CHECKING:
    from spatial_health.ledger.replaying import Base

_WHICH_IS_THE_MONTH = (
    "is the day or the month first in this batch's date? Until a batch id shows that, batches count "
    "in the order of their arrival: give a backfill a batch id such as 2026-03-04"
)


class Overtaken(Exception):
    """Another run changed the baseline while this one was judged. It must be compared again."""


@dataclass
class Entry:
    ledger: Ledger
    options: Options
    dataset: str
    item: str
    reference: str | None
    """The reference's identity. None if there is none, or if it seeded the baseline."""
    baseline_name: str
    known_by: Profile | None = None
    """For a load of changes, the profile of the changes. The checks see the merged result."""
    _has_other_result: bool = False
    """Whether these changes were accepted before on a different base. If so, this is a new run."""
    _histories: list[History] = field(default_factory=list)

    @classmethod
    def open(
        cls,
        ledger: Ledger,
        options: Options,
        names: Sequence[str],
        item: str,
        reference: str | None,
    ) -> "Entry":
        """`names` are candidate dataset names. Use the first that the ledger knows."""
        ledger = replace(ledger, untouched=not options.record, with_editions=True)
        # Open for writing, so that a read-only ledger fails before the scan.
        with ledger.writing() if options.record else ledger.reading() as sql:
            dataset = next(
                (name for name in names if sql("baseline_datasets", dataset=name)), names[0]
            )
            seed = baselines.seed_of(sql, dataset)
        seeded_from_it = seed is not None and reference == seed.reference
        name = f"the baseline from {seed.reference}" if seed else "the baseline"
        return cls(ledger, options, dataset, item, None if seeded_from_it else reference, name)

    def history(self, series: Series, *, uses_baseline: bool) -> History:
        with self.ledger.reading() as sql:
            frame = baselines.frame_of(sql, series) if uses_baseline else None
        known = exceptions.keys_of(self._exceptions, series)
        history = History(series, self.editions, uses_baseline, frame, known)
        self._histories.append(history)
        return history

    @cached_property
    def editions(self) -> KeptEditions:
        return KeptEditions(self.ledger, self.dataset)

    @cached_property
    def _exceptions(self) -> list[exceptions.KnownException]:
        with self.ledger.reading() as sql:
            return exceptions.listed(sql, self.dataset)

    @property
    def _as_a_new_batch(self) -> Viewpoint:
        return Viewpoint(batch_id=self.options.batch or self.item, item=self.item)

    def expected(self, history: History) -> list[Profile]:
        """What the batch will be compared with, if it is a new snapshot."""
        with self.ledger.reading() as sql:
            return history.expected(sql, self._as_a_new_batch)

    def read(self, history: History, whole: Profile, indexes: tuple[TableIndex, ...]) -> Known:
        """`whole` is the profile of the delivery, or of the batch if it has one layer."""
        with self.ledger.reading() as sql:
            key = self._key(whole)
            return history.read(sql, key, self._position(sql, key), indexes)

    def relatives(self, key: RunKey, layer: str) -> list[Relative]:
        with self.ledger.reading() as sql:
            return [*relatives_of(sql, self.ledger, key, layer)]

    def latest(self, series: Series, whole: Profile | None = None) -> tuple[str, Profile] | None:
        """The previous accepted batch's item and profile. Without `whole`, assume a new batch."""
        with self.ledger.reading() as sql:
            view = self._as_a_new_batch
            if whole is not None:
                key = self._key(whole)
                view = Viewpoint.of(key, self._position(sql, key))
            return Baseline(sql, series, view).latest()

    def base(self, history: History) -> "tuple[Base, list[str]]":
        """The base that a load of changes applies to, and the earlier held batches it omits."""
        from spatial_health.ledger.replaying import base_of, no_full_load

        with self.ledger.reading() as sql:
            position = self._position(sql, key := self._key(Profile()))
            baseline = Baseline(sql, history.series, Viewpoint.of(key, position))
            history.applied_after = [run.id for run in baseline.before()]
            base = base_of(kept := self.editions.within(sql), baseline.before())
            own = position.same_data and kept.find(position.previous.id, CHANGES)
            self._has_other_result = bool(own) and kept.load(own).description.after != base.after
            if self._has_other_result and not base.edition:
                raise no_full_load()
            when = {"batch_date": position.batch_date, "batch_number": position.batch_number}
            left_out = sql("run_left_out", dataset=self.dataset, **when)
        states = {"quarantined": "held", "released": "released but not checked again"}
        return base, [f"batch {row.batch_id}, which is {states[row.state]}" for row in left_out]

    def has_deliveries(self) -> bool:
        """Whether the dataset has had a multi-layer delivery."""
        with self.ledger.reading() as sql:
            return acceptance.has_deliveries(sql, self.dataset)

    def was_delivery(self) -> bool:
        return self.latest(Series.of(self.dataset, WHOLE)) is not None

    def _key(self, profile: Profile) -> RunKey:
        return RunKey.of(self.dataset, self.item, self.options, self.known_by or profile)

    def _position(self, sql: Transaction, key: RunKey) -> Position:
        return Position.find(sql, key, named=self.options.batch is not None)

    def record(self, report: Report, kept: Kept) -> Report:
        """Record the run. Return the report with earlier holds, releases and rejections applied.

        Raises `Overtaken`, and records nothing, if it would pass against an outdated baseline.
        """
        key, options = self._key(report.profile), self.options
        with self.ledger.writing() if options.record else self.ledger.reading() as sql:
            position = self._position(sql, key)
            ruling = self._ruling(sql, key, position, report)
            fingerprint = public_fingerprint(key.coordinates, key.content)
            report = ruling.report.model_copy(update={"fingerprint": fingerprint})
            if stale := frozen.find(sql, key, position.batch_date):
                report = report.with_notes(str(stale))
            if not options.record:
                return self._unrecorded(sql, report)
            if not report.verdict.holds and any(
                history.is_outdated(sql, key, position) for history in self._histories
            ):
                raise Overtaken
            if is_ambiguous(key.batch_id) and not date_of(sql, key):
                report = report.with_notes(_WHICH_IS_THE_MONTH)
            for table, own in kept.own_scans.items():
                index_usage.save(sql, self.dataset, table, own)
            if self._has_other_result:
                position = replace(position, same_data=False)
            run_id = save_run(sql, key, position, ruling, kept, options.keep_editions)
            if kept.store_editions:
                kept.store_editions(sql, run_id if is_accepted(report) else None)
            if kept.scene and report.verdict.holds:
                sql("scene_save", id=run_id, dataset=self.dataset, scene=kept.scene.packed())
                sql("scene_prune", dataset=self.dataset, runs=baselines.HISTORY_BATCHES)
            every = options, *options.layer_options.values()
            self.editions.within(sql).keep_values(
                run_id,
                report.row_values if report.verdict.holds else RowValues(),
                [name for own in every for name in own.private_columns],
            )
            if kept.offenders and report.verdict.holds:
                exceptions.keep_offenders(sql, self.dataset, run_id, kept.offenders)
            errors.clear(sql, self.dataset, options)
            sql(
                "dataset_save",
                dataset=self.dataset,
                now=time.time(),
                interval=options.interval_seconds,
                owner=options.owner or ("" if options.config else None),
                unchanged_since=stale and stale.since.isoformat(),
            )
        report = report.model_copy(update={"run_id": run_id})
        if ruling.state == RunState.QUARANTINED:
            return Commands(options).to_decide(report, key.batch_id)
        return report

    def held_under_other_options(self, report: Report) -> set[str]:
        """Checks that held this data under other options. This run may miss their offenders."""
        held_under, settings = self._foreseen(report).held_under, self._settings(report)
        return {name for name, then in held_under.items() if then != settings}

    def would_accept(self, report: Report) -> bool:
        return is_accepted(self._foreseen(report).report)

    def _foreseen(self, report: Report) -> rules.Ruling:
        key = self._key(report.profile)
        with self.ledger.reading() as sql:
            return self._ruling(sql, key, self._position(sql, key), report)

    def _settings(self, report: Report) -> rules.Settings:
        stated = holds.settings_of(self.options, self.reference or self.baseline_name, report.load)
        return {**stated, rules.LOAD_IS_UNCLEAR: True} if report.load_is_unclear else stated

    def _ruling(
        self, sql: Transaction, key: RunKey, position: Position, report: Report
    ) -> rules.Ruling:
        same_data = holds.same_data_as(sql, key)
        return rules.decide(
            report,
            self._settings(report),
            holds.earlier_runs(sql, key, same_data, position.batch_number),
            holds.decisions_on(sql, key, same_data, position.batch_number),
        )

    def _unrecorded(self, sql: Transaction, report: Report) -> Report:
        note = "this run was not recorded"
        if not sql("baseline_datasets", dataset=self.dataset):  # or the ledger is misspelt
            note += f", and the ledger has no history of dataset {self.dataset} to judge it with"
        return report.with_notes(note)

"""One run's use of the ledger: read the history before the checks, and record the result after."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from spatial_health.common.dates import is_ambiguous
from spatial_health.config.options import Options
from spatial_health.ledger import baselines, exceptions, holds, rules, saving, seeds, staleness
from spatial_health.ledger.baselines import Baseline
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.exceptions import KnownException
from spatial_health.ledger.identity import RunKey, date_of, public_fingerprint
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.ledger.runs import RunState
from spatial_health.ledger.saving import Kept, is_accepted
from spatial_health.ledger.series import Series
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report, RowValues

_Query = Callable[[Baseline], object]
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
    has_other_result: bool = False
    """Whether these changes were accepted before on a different base. If so, this is a new run."""
    _premises: list[tuple[Series, _Query, object]] = field(default_factory=list)
    _profiles: dict[tuple[int, str], Profile] = field(default_factory=dict)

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
            dataset = baselines.dataset_among(sql, names)
            seed = seeds.seed_of(sql, dataset)
        seeded_from_it = seed is not None and reference == seed.reference
        name = f"the baseline from {seed.reference}" if seed else "the baseline"
        return cls(ledger, options, dataset, item, None if seeded_from_it else reference, name)

    @cached_property
    def editions(self) -> KeptEditions:
        return KeptEditions(self.ledger, self.dataset)

    @cached_property
    def exceptions(self) -> list[KnownException]:
        with self.ledger.reading() as sql:
            return exceptions.listed(sql, self.dataset)

    def has_deliveries(self) -> bool:
        with self.ledger.reading() as sql:
            return baselines.has_deliveries(sql, self.dataset)

    @contextmanager
    def baseline(self, series: Series, whole: Profile | None = None) -> Iterator[Baseline]:
        """Open a layer's baseline. `whole` is the profile of the batch, once it has been read."""
        with self.ledger.reading() as sql:
            unread = RunKey(batch_id=self.options.batch or self.item, item=self.item)
            key = self._key(sql, whole) if whole else unread
            yield Baseline(sql, series, key, self.editions, self._profiles)

    def depends_on(self, baseline: Baseline, query: _Query) -> None:
        """Optimistic locking: the run passes only if `query` gives the same result in `record`."""
        self._premises.append((baseline.series, query, query(baseline)))

    def record(self, report: Report, kept: Kept) -> Report:
        """Record the run. Return the report with earlier holds, releases and rejections applied.

        Raises `Overtaken`, and records nothing, if it would pass against an outdated baseline.
        """
        options, premises, self._premises = self.options, self._premises, []
        with self.ledger.writing() if options.record else self.ledger.reading() as sql:
            key = self._key(sql, report.profile)
            ruling = holds.ruling(sql, self.editions, key, report, self._settings(report))
            fingerprint = public_fingerprint(key.coordinates, key.content)
            report = ruling.report.model_copy(update={"fingerprint": fingerprint})
            if stale := staleness.find(sql, key):
                report = report.with_notes(stale.note)
            if not options.record:
                return self._unrecorded(sql, report)
            if not report.verdict.holds and any(
                query(Baseline(sql, series, key)) != then for series, query, then in premises
            ):
                raise Overtaken
            if is_ambiguous(key.batch_id) and not date_of(sql, key):
                report = report.with_notes(_WHICH_IS_THE_MONTH)
            is_retry = not self.has_other_result and saving.is_retry(key, ruling)
            run_id = saving.save_run(
                sql, key, ruling, kept, options.keep_editions, is_retry=is_retry
            )
            saving.save_dataset(sql, self.dataset, options, stale.since if stale else None)
            self._keep_editions(sql, run_id, report, kept)
        report = report.model_copy(update={"run_id": run_id})
        if ruling.state == RunState.QUARANTINED:
            return Commands(options).to_decide(report, key.batch_id)
        return report

    def _keep_editions(self, sql: Transaction, run_id: int, report: Report, kept: Kept) -> None:
        editions = self.editions.within(sql)
        options = self.options
        if is_accepted(report):
            if not (kept.editions and editions.has_parents_of(kept.editions)):
                raise Overtaken
            editions.add(run_id, kept.editions)
            editions.prune(options.keep_editions)
        every = options, *options.layer_options.values()
        if private := [name for own in every for name in own.private_columns]:
            editions.remove_columns(kept.is_private)
        values = report.row_values if report.verdict.holds else RowValues()
        editions.keep_values(run_id, values, private)

    def held_under_other_options(self, report: Report) -> set[str]:
        """Checks that held this data under other options. This run may miss their offenders."""
        held_under = self.dry_run(report).held_under
        settings = self._settings(report)
        return {name for name, then in held_under.items() if then != settings}

    def dry_run(self, report: Report) -> rules.Ruling:
        """What `record` would decide now."""
        with self.ledger.reading() as sql:
            key = self._key(sql, report.profile)
            return holds.ruling(sql, self.editions, key, report, self._settings(report))

    def _key(self, sql: Transaction, profile: Profile) -> RunKey:
        return RunKey.of(sql, self.dataset, self.item, self.options, self.known_by or profile)

    def _settings(self, report: Report) -> rules.Settings:
        stated = holds.settings_of(self.options, self.reference or self.baseline_name, report.load)
        return {**stated, rules.LOAD_IS_UNCLEAR: True} if report.load_is_unclear else stated

    def _unrecorded(self, sql: Transaction, report: Report) -> Report:
        note = "this run was not recorded"
        if not sql("baseline_datasets", dataset=self.dataset):  # or the ledger is misspelt
            note += f", and the ledger has no history of dataset {self.dataset} to judge it with"
        return report.with_notes(note)

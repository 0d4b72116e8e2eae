"""Replays a dataset's past editions through a ledger, as if each had been checked on arrival."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spatial_health.common.names import same_columns
from spatial_health.config.options import Options
from spatial_health.config.scopes import Scope
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.edition_files import EditionFiles
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger import decisions, runs
from spatial_health.ledger.database import Ledger
from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError
from spatial_health.model.report import Report, Verdict
from spatial_health.pipeline.outcome import Outcome, attempt
from spatial_health.sources.formats import is_layer

_REASON = "the next edition kept its change"


@dataclass(frozen=True)
class Replayed:
    edition: EditionFiles
    outcome: Outcome
    """The first outcome, before any release."""
    released: bool

    @property
    def accepted(self) -> bool:
        return self.released or self.outcome.verdict == Verdict.PASS


class Replay:
    """Records runs in `ledger` without sending notifications."""

    def __init__(self, options: Options, ledger: str | Path, caller: Caller | None = None) -> None:
        self.options = Options.of(_for_the_past(options) | {"ledger": ledger, "record": True})
        self.caller = replace(caller or Caller(), announces=False)

    def of(
        self,
        editions: Sequence[EditionFiles],
        is_right: Callable[[int, Report], bool] | None = None,
    ) -> Iterator[Replayed]:
        """Replay the editions. `is_right(index, report)` decides whether to release a held one.

        By default one is released if its change persists in the next. That needs a SQLite ledger.
        """
        for index, edition in enumerate(editions):
            outcome = self.judge(edition)
            released = False
            if (held := outcome.report) and held.verdict == Verdict.SKIP:
                following = editions[index + 1 : index + 2]
                released = (
                    is_right(index, held) if is_right else self._persists(following, edition, held)
                )
                if released:
                    self._release(edition, held)
            yield Replayed(edition, outcome, released)

    def judge(self, edition: EditionFiles, *, record: bool = True) -> Outcome:
        options = edition.under(self.options).model_copy(update={"record": record})
        return attempt(_with_names_in_file(options), self.caller, edition.name)

    def _release(self, edition: EditionFiles, held: Report, *, once: bool = False) -> None:
        with Ledger.at(self.options.ledger).writing() as sql:
            which = {"dataset": None, "batch_id": None, "run_id": held.run_id}
            decisions.release(sql, by="backtest", reason=_REASON, once=once, **which)
        if isinstance(result := self.judge(edition).result, SpatialHealthError):
            raise result

    def _persists(
        self, following: Sequence[EditionFiles], edition: EditionFiles, held: Report
    ) -> bool:
        """Whether the next edition has the same breaches, and releasing this one would clear them.

        The second condition excludes a permanent fault, and two separate faults in a row.
        """
        before = self.judge(following[0], record=False).report if following else None
        if not (before and (change := _breaches(held)) <= _breaches(before)):
            return False
        copy = Path(str(self.options.ledger)).with_suffix(".trial")
        Ledger.at(self.options.ledger).copy_to(copy)
        trial = Replay(self.options, copy, self.caller)
        # Release invalid rows only once, or a lasting fault would look like an intended change.
        trial._release(edition, held, once=held.check("validity").holds)
        after = trial.judge(following[0], record=False).report
        return bool(after and not change & _breaches(after))


def _for_the_past(options: Options) -> dict[str, Any]:
    of_today = Options.named(Scope.TODAY)
    kept = {name: value for name, value in options.given.items() if name not in of_today}
    if options.layers:
        kept["layers"] = {name: _for_the_past(own) for name, own in options.layer_options.items()}
    if (expect := options.expectations).fresh:  # past editions would all be stale
        kept["expect"] = expect = expect.model_copy(update={"fresh": {}})
    # Drop foreign keys to live tables, which lack the keys that were deleted since.
    inside = {c: to for c, to in expect.references.items() if is_layer(to.rpartition(".")[0])}
    if outside := expect.references.keys() - inside.keys():
        within_by = None if expect.within_by in outside else expect.within_by
        kept["expect"] = expect.model_copy(update={"references": inside, "within_by": within_by})
    return kept


def _with_names_in_file(options: Options) -> Options:
    """Map configured column names to the file's: Shapefiles truncate them, and loaders normalize them."""
    expect = options.expectations
    named = [*expect.columns, *expect.row_columns, *options.ignore_columns]
    named += filter(None, [options.id_column])
    if not named:
        return options
    try:
        with Inputs(options.model_copy(update={"id_column": None}), Caller()) as inputs:
            found = same_columns([*dict.fromkeys(named)], inputs.batch_files.first_columns()[0])
    except Exception:  # the check will report the error, or find that it is a delivery
        return options

    def own(name: str) -> str:
        return found[name] or name

    if expect.columns:
        expect = expect.model_copy(update={"columns": [*map(own, expect.columns)]})
    changed = {
        "expect": expect.with_row_columns(own),
        "id_column": options.id_column and own(options.id_column),
        "ignore_columns": [*map(own, options.ignore_columns)],
    }
    return options.model_copy(update=changed)


def _breaches(report: Report) -> set[tuple[str, str, str]]:
    """The (layer, check, metric) triples that hold the batch, or would without a release."""
    return {
        (layer, check.name, metric)
        for layer, own in {"": report, **report.layers}.items()
        for check in own.checks
        if check.holds or (check.waived and (report.release or own.release))
        for metric in [m.metric for m in check.measurements if m.breached] or [""]
    }


def require_unused_ledger(options: Options, editions: Sequence[EditionFiles]) -> None:
    """Raise if the dataset has other runs: past editions can only start a history."""
    if others := _recorded(options) - {_id_in_ledger(edition, options) for edition in editions}:
        raise ConfigError(
            f"--record starts a history, and the ledger already has batch {min(others)!r} of "
            f"dataset {options.dataset!r}: leave out --record, or name a new ledger"
        )


def start_ledger(options: Options, replayed: Sequence[Replayed], caller: Caller) -> None:
    """Record the accepted editions. Held ones are skipped, or they would sit in quarantine."""
    accepted = [each.edition for each in replayed if each.accepted]
    done = _recorded(options)
    # Resume from the last recorded edition, whose release may have been interrupted.
    known = [n for n, edition in enumerate(accepted) if _id_in_ledger(edition, options) in done]
    rest = accepted[max(known, default=0) :]
    for each in Replay(options, options.ledger or "", caller).of(rest, lambda *_: True):
        if not each.accepted:
            raise CouldNotCheck(f"cannot record {each.edition.name}: {each.outcome.why}")
    if rest:
        with Ledger.at(options.ledger).writing() as sql:
            sql("dataset_replayed", dataset=options.dataset)


def _recorded(options: Options) -> set[str]:
    with replace(Ledger.at(options.ledger), untouched=True).reading() as sql:
        return {run.batch_id for run in runs.history(sql, dataset=options.dataset)}


def _id_in_ledger(edition: EditionFiles, options: Options) -> str:
    with Inputs(edition.under(options), Caller()) as inputs:
        return edition.batch_id or inputs.batch_files.identity

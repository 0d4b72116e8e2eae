"""The `change` check: finds lost, moved or degraded rows, and unusual batches of a feed."""

from collections.abc import Iterator
from dataclasses import replace

from spatial_health.checks import (
    change_in_feed,
    change_of_places,
    change_of_shapes,
    limits,
    logs,
    signals,
)
from spatial_health.checks.base import Check, Finding
from spatial_health.checks.comparing import NO_EARLIER_ROWS, rows_of
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.findings import finding_of
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number, judge
from spatial_health.common.samples import sample_rows
from spatial_health.common.wording import percent, plural
from spatial_health.compare.changes import Changes
from spatial_health.editions import window
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.editions.tolerances import METRES
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.places import PLACES
from spatial_health.model.profile import Profile
from spatial_health.model.report import RowChanges, Verdict

_WRONG_PLACE = ("region_missing_ratio", "region_moved_ratio", "moved_ratio", "jumped_ratio")
_FIRST_OF_FEED = "the ledger has no earlier batch of this feed to compare with"


def evaluate(evidence: Evidence, _: Limits) -> Finding:
    if not evidence.batch.rows:
        return Finding.not_evaluated("the batch has no rows")
    if evidence.batch.frame is None and evidence.batch.has_geometry:
        found = Finding.not_evaluated("the batch has no coordinates in a known CRS")
    else:
        found = _of_snapshot(evidence) if evidence.load == "snapshot" else _of_feed(evidence)
    if not (doubt := evidence.doubt):
        return found
    found = replace(
        found, message=doubt.message + (f"; {found.message}" if found.is_breach else "")
    )
    return replace(
        found, next_step=doubt.next_step, evaluated=True, breached=True, at_least=Verdict.SKIP
    )


def _numbers(evidence: Evidence) -> Iterator[Number]:
    has_shapes = evidence.batch.has_geometry
    yield from change_of_shapes.shares(evidence) if has_shapes else ()
    if changes := evidence.changes:
        yield from _stale(evidence)
        yield from logs.inflow(evidence, changes)
        yield from change_of_places.numbers(evidence, changes)
        yield from change_of_shapes.numbers(evidence, changes) if has_shapes else ()
    else:
        yield from change_in_feed.numbers(evidence)


def _stale(evidence: Evidence) -> Iterator[Number]:
    """Detect old data. Undoing the last edition is allowed, and a live edition may recur."""
    twin, changes = evidence.recorded.identical_to, evidence.changes
    recent = [past.batch for past in evidence.recorded.batches[:2]]
    if not changes or evidence.steps > 1 or twin in recent:
        return
    if twin and evidence.reference_batch and not evidence.turnover:
        counts = changes.counts
        rows = evidence.batch.rows + counts.removed
        undone = rows - counts.unchanged
        says = f"the batch is a copy of the older batch {twin.id}, and undoes changes to "
        explained = Explanation(f"{says}{plural(undone, 'row')} ({percent(undone / rows)})")
        yield _rolled_back(undone, rows, explained)
    else:
        yield from _gone_back(changes)


def _gone_back(changes: Changes) -> Iterator[Number]:
    """Detect a rolling window that has moved back in time, as after a wrong date filter."""
    if min(len(changes.added), len(changes.removed)) < signals.ROLLED_BACK.min_rows:
        return
    sample = sample_rows(len(changes.before))
    if len(old := window.returned(changes.pairs_of.values(), changes.added, sample)):
        says = (
            f"the batch covers an earlier period: {rows_of(changes.after, len(old))} are older "
            "than any earlier row, and the newest rows are gone"
        )
        named = OffendingRows(changes.after, old, "older than any earlier row")
        yield _rolled_back(len(old), len(changes.after), Explanation(says, [named]))


def _rolled_back(count: int, rows: int, explained: Explanation) -> Number:
    default = signals.ROLLED_BACK
    return Number("resent_ratio", count / rows, lambda _: explained, rows=rows, default=default)


def _of_feed(evidence: Evidence) -> Finding:
    if not evidence.has_ledger:
        return Finding.not_evaluated(_FIRST_OF_FEED)
    found = finding_of(judge(evidence, _numbers), "nothing is unusual for this feed")
    if not evidence.recorded.batches:  # the ledger still needs its numbers, to start the history
        return Finding.not_evaluated(_FIRST_OF_FEED, numbers=found.numbers)
    rows = evidence.batch.rows
    is_sample = evidence.edition.rate < 1
    known = round(found.numbers.get("incremental resent_ratio", 0) * rows)
    return replace(
        found, changes=RowChanges(added=rows - known, unchanged=known, estimated=is_sample)
    )


def _of_snapshot(evidence: Evidence) -> Finding:
    if not (reference := evidence.reference):
        return Finding.not_evaluated("no reference given")
    if not reference.features:
        return Finding.not_evaluated(NO_EARLIER_ROWS, numbers=_of_feed(evidence).numbers)
    if not (changes := evidence.changes):
        return _without_pairs(evidence.batch, reference)
    counts = changes.counts
    judged = judge(evidence, _numbers)
    summary = f"{counts}, which is within the limits" + (
        " for a live dataset" if evidence.turnover else ""
    )
    if counts.unchanged == evidence.batch.rows and not counts.removed:
        summary = "no row was added, removed, moved or edited: is the source still updated?"
        summary = summary if changes.exact else "no row of the sample has changed"
    if not changes.exact:
        summary += f" (from a sample of {plural(len(changes.after), 'row')})"
    breached = {each.number.name for each in judged if each.breached}
    # Wrong coordinates may keep the same bounding box, and look as if most rows were replaced.
    few_stayed = 2 * (changes.paired - (~(changes.metres <= METRES)).sum()) < len(changes.after)
    needs_diagnosis = bool(breached and (few_stayed or breached.intersection(_WRONG_PLACE)))
    found = finding_of(judged, summary)
    numbers = {**found.numbers, limits.TURNOVER: changes.turnover}
    return replace(found, changes=counts, needs_diagnosis=needs_diagnosis, numbers=numbers)


def _without_pairs(batch: Profile, reference: Profile) -> Finding:
    why = "the reference cannot be compared row by row"
    rates = [own.rate for own in map(edition_of, (batch, reference)) if own]
    if len(rates) < 2 or batch.tiles or reference.tiles or min(rates) == 1:
        return Finding.not_evaluated(
            why, f"{why}: only its bounding box, row count and columns were compared"
        )
    return Finding(
        f"{why}: at this size both are sampled, so both need an id_column, "
        "or else both must lack one and have the same CRS",
        next_step="Set id_column as it was for the earlier rows. If it has changed for good, release "
        "this batch.",
        breached=True,
    )


CHECK = Check("change", [COUNTS, PLACES, EDITION], Limits, evaluate, needs_geometry=False)

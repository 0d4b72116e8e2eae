"""Is a part missing, moved, coarser or of another kind than before? Is a feed's batch unusual?"""

from collections.abc import Iterator
from dataclasses import replace

from spatial_health.checks import limits, signals
from spatial_health.checks.base import Check, Finding, Thresholds
from spatial_health.checks.comparing import NO_EARLIER_ROWS
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Number, finding_of, judge
from spatial_health.common.wording import plural
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.places import PLACES
from spatial_health.model.profile import Profile
from spatial_health.model.report import Verdict

_WRONG_PLACE = ("region_missing_ratio", "region_moved_ratio", "moved_ratio", "jumped_ratio")


Limits = signals.thresholds_of(signals.OF_CHANGE)


def evaluate(evidence: Evidence, _: Thresholds) -> Finding:
    if not evidence.batch.rows:
        return Finding.not_evaluated("the batch has no rows")
    found = _compared(evidence)
    if not (doubt := evidence.doubt):
        return found
    return replace(
        found,
        message=doubt.message + f"; {found.message}" * found.is_breach,
        next_step=doubt.next_step,
        evaluated=True,
        breached=True,
        at_least=Verdict.SKIP,
    )


def _compared(evidence: Evidence) -> Finding:
    if evidence.batch.frame is None and evidence.batch.has_geometry:
        return Finding.not_evaluated("the batch has no coordinates in a known CRS")
    return _of_snapshot(evidence) if evidence.load == "snapshot" else _of_feed(evidence)


def _of_feed(evidence: Evidence) -> Finding:
    if not evidence.has_ledger:
        return Finding.not_evaluated(_FIRST_OF_FEED)
    from spatial_health.checks import change_in_feed, change_of_shapes

    def numbers(evidence: Evidence) -> Iterator[Number]:
        yield from change_of_shapes.shares(evidence) if evidence.batch.has_geometry else ()
        yield from change_in_feed.numbers(evidence)

    found = finding_of(judge(evidence, numbers), "nothing is unusual for this feed")
    if not evidence.recorded.batches:  # its numbers still start the history
        return replace(Finding.not_evaluated(_FIRST_OF_FEED), numbers=found.numbers)
    return replace(found, changes=change_in_feed.counts(evidence, found))


_FIRST_OF_FEED = "the ledger has no earlier batch of this feed to compare with"


def _of_snapshot(evidence: Evidence) -> Finding:
    if not (reference := evidence.reference):
        return Finding.not_evaluated("no reference given")
    if not reference.features:
        return replace(Finding.not_evaluated(NO_EARLIER_ROWS), numbers=_of_feed(evidence).numbers)
    if not (changes := evidence.changes):
        return _without_pairs(evidence.batch, reference)
    from spatial_health.checks import change_of_places, change_of_shapes
    from spatial_health.editions.tolerances import METRES

    def numbers(evidence: Evidence) -> Iterator[Number]:
        assert evidence.changes is not None
        has_shapes = evidence.batch.has_geometry
        yield from change_of_shapes.shares(evidence) if has_shapes else ()
        yield from change_of_places.numbers(evidence, evidence.changes)
        yield from change_of_shapes.numbers(evidence, evidence.changes) if has_shapes else ()

    counts, judged = changes.counts, judge(evidence, numbers)
    summary = f"{counts}, which is usual" + (" for a live dataset" if evidence.turnover else "")
    if counts.unchanged == evidence.batch.rows and not counts.removed:
        summary = "no row was added, removed, moved or edited: is the source still updated?"
        summary = summary if changes.exact else "no row of the sample has changed"
    if not changes.exact:
        summary += f" (from a sample of {plural(len(changes.after), 'row')})"
    breached = {each.number.name for each in judged if each.breached}
    # Wrong coordinates can keep their box, and then look like rows that were all replaced.
    stayed = changes.paired - int((~(changes.metres <= METRES)).sum())
    few_stayed = 2 * stayed < len(changes.after)
    about_place = bool(breached) and (few_stayed or not breached.isdisjoint(_WRONG_PLACE))
    found = finding_of(judged, summary, changes=counts, about_place=about_place)
    return replace(found, numbers={**found.numbers, limits.TURNOVER: changes.turnover})


def _without_pairs(batch: Profile, reference: Profile) -> Finding:
    why = "the reference cannot be compared row by row"
    editions = [own for own in map(edition_of, (batch, reference)) if own]
    has_rows = len(editions) == 2 and not (batch.tiles or reference.tiles)
    if not (has_rows and min(own.rate for own in editions) < 1):
        return Finding.not_evaluated(why, f"{why}: only its box, count and columns were")
    return Finding(
        f"{why}: at this size both are sampled, which needs an id_column in both, "
        "or in neither and then one CRS",
        next_step="Set id_column as it was for the earlier rows. If it has changed for good, release "
        "this batch.",
        breached=True,
    )


CHECK = Check("change", [COUNTS, PLACES, EDITION], Limits, evaluate, needs_geometry=False)

"""The numbers of `change` for a batch that is a part of its dataset."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spatial_health.checks import limits
from spatial_health.checks.base import Finding
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Explanation, Number, key_of
from spatial_health.common.wording import distance, percent, plural
from spatial_health.compare.feeds import Feed, sent_before
from spatial_health.editions.measure import edition_of
from spatial_health.model.report import RowChanges

_FEWEST_PLACES = 10
_LEAST_USUAL_METERS = 2.5


def numbers(evidence: Evidence) -> Iterator[Number]:
    yield from _resent(evidence)
    yield from _count(evidence)
    released = [past.batch_id for past in evidence.recorded.batches if past.released]
    earlier = [own for name, own in evidence.earlier.items() if [name] != released]
    stated = evidence.thresholds.keys() & {"max_silent_ratio", "max_displacement_factor"}
    if len(earlier) < (1 if stated else limits.FEWEST_BATCHES):
        return
    feed = Feed(evidence.edition, earlier)
    if not (feed.earlier and len(feed.batch)):
        return
    is_known = len(feed.earlier) >= limits.FEWEST_BATCHES and len(feed.batch) >= _FEWEST_PLACES
    if not is_known or feed.moves_on:  # too little for a learned limit, but not for one that is set
        yield from (
            n for n in (_place(evidence, feed, "") if stated else ()) if n.limit_name in stated
        )
        return
    yield from _place(evidence, feed, "")
    if (
        (past := evidence.recorded.oldest)
        and not past.released
        and (oldest := edition_of(past.profile))
    ):
        feed = Feed(evidence.edition, earlier, oldest.in_crs(evidence.edition.frame))
        if len(feed.known[0]) >= _FEWEST_PLACES:
            since = f" since batch {past.batch_id}, an older accepted one"
            for number in _place(evidence, feed, since):
                # Two single batches may differ much by chance. Only this number's history shows it.
                history = evidence.seen(key_of(evidence, number.key))
                yield replace(number, holds=len(history) >= limits.FEWEST_BATCHES)


def counts(evidence: Evidence, found: Finding) -> RowChanges:
    rows = evidence.batch.rows
    known = round(found.numbers.get("incremental resent_ratio", 0) * rows)
    return RowChanges(added=rows - known, unchanged=known, estimated=evidence.edition.rate < 1)


def _resent(evidence: Evidence) -> Iterator[Number]:
    batch, earlier = evidence.edition, list(evidence.earlier.values())
    if not (earlier or evidence.recorded.identical_to):
        return
    # A load may stamp its rows, so an id at the same place is the same row too; but not in a feed
    # whose ids are those of its stations.
    by_id = len(earlier) > 1 and all(edition.id_column for edition in (batch, *earlier[:2]))
    by_id = by_id and sent_before(earlier[0], earlier[1], by_id=True).mean() < 0.25
    # A row that is found in a sample of an earlier batch stands for several.
    seen = {
        name: sent_before(batch, each, by_id=by_id) * max(1, batch.rate / each.rate)
        for name, each in evidence.earlier.items()
    }
    if evidence.recorded.identical_to:
        seen = {evidence.recorded.identical_to: np.ones(len(batch))}
    weights = np.array(list(seen.values()))
    rows = np.flatnonzero(weights.any(axis=0))
    count = min(
        round(np.where(weights > 0, weights, np.inf)[:, rows].min(axis=0).sum()), len(batch)
    )

    def explain(typical: float) -> Explanation:
        most = max(seen, key=lambda name: seen[name].sum())
        others = " or another" * bool(np.count_nonzero(seen[most]) < len(rows))
        about = "about " * (count > len(rows) and batch.rate == 1)
        message = f"{about}{rows_of(batch, count)} were in batch {most}{others} already"
        return Explanation(message, [Named(batch, rows, "was sent before")])

    yield Number(
        name="resent_ratio",
        value=count / len(batch),
        rows=len(batch),
        explain=explain,
    )


def _count(evidence: Evidence) -> Iterator[Number]:
    rows = evidence.batch.features

    def explained(due: float) -> Explanation:
        factor = (
            f"{rows / due:.1f} times as many" if rows > due else f"{due / rows:.1f} times fewer"
        )
        return Explanation(
            f"the batch has {plural(rows, 'row')}, where {due:,.0f} are usual: {factor}"
        )

    number = partial(
        Number,
        name="count_factor",
        noise=(evidence.recorded.batches[0].profile.features or 1) ** -0.5
        if evidence.recorded.batches
        else 0,
    )
    yield number(part="more", value=rows, level=limits.GROWING_COUNT, explain=explained)
    yield number(
        part="fewer", value=1 / rows, level=limits.COUNT, explain=lambda low: explained(1 / low)
    )


def _place(evidence: Evidence, feed: Feed, since: str) -> Iterator[Number]:
    batch = evidence.edition
    # Rows that recur at the same places show a shift by the first, and scattered ones by the second.
    # The ledger stores these keys.
    signs = {"move": ("the rows have moved together by at least {}", feed.common_moves())}
    if len(feed.earlier) > 1:
        signs = {
            "gap": ("half of the rows lie over {} from any earlier row", feed.distances())
        } | signs

    def explain(says: str, metres: float, before: float, typical: float) -> Explanation:
        message = f"{says.format(distance(metres))}{since}, against {distance(before)} before"
        return Explanation(message, [Named(batch, np.flatnonzero(batch.placed), "shifted")])

    for part, (says, (metres, before)) in signs.items():
        yield Number(
            name="displacement_factor",
            part=part + " in all" * bool(since),
            value=max(0, metres / max(before, _LEAST_USUAL_METERS) - 1),
            explain=partial(explain, says, metres, before),
        )
    silence = feed.silence()
    yield Number(
        name="silent_ratio",
        part="in all" * bool(since),
        value=silence.share,
        # One batch shows less of what is usual than several.
        rows=min(len(feed.batch), int(np.median([*map(len, feed.known)]))) // (3 if since else 1),
        explain=lambda typical: Explanation(
            f"there are no rows {silence.where}{since}, "
            f"where {percent(silence.share)} of the places usually lie",
            [Named(silence.edition, silence.rows, "was where there is no row now", absent=True)],
        ),
    )

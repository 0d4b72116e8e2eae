"""The rules of `change` for a batch that is a part of its dataset."""

import statistics
from collections.abc import Iterator, Sequence

from spatial_health.checks.base import Evidence, Past
from spatial_health.checks.learned import FEWEST_BATCHES, Limit, Rule, in_history, usual_level
from spatial_health.common.wording import distance, percent, plural
from spatial_health.measures.samples import BY_ID, BY_PLACE
from spatial_health.model.profile import Profile
from spatial_health.model.report import RowChanges

_FEWEST_FOR_COUNT = 3
_FEWEST_PLACES = 10
_LEAST_USUAL_METERS = 2.5


def rules(evidence: Evidence, history: Sequence[Past]) -> tuple[list[Rule], RowChanges]:
    resent, rows = _resent(evidence, history), evidence.batch.features
    known = round(resent.value * rows)
    changes = RowChanges(
        added=rows - known, unchanged=known, estimated=evidence.batch[BY_PLACE].rate < 1
    )
    return [
        resent,
        *_count(evidence),
        *_place(evidence, [past.profile for past in history]),
    ], changes


def _resent(evidence: Evidence, history: Sequence[Past]) -> Rule:
    from spatial_health.compare.feeds import rows_seen_before

    batch, earlier = evidence.batch, [past.profile for past in history]
    shares = rows_seen_before(batch, earlier, BY_PLACE)
    # A load may stamp its rows, so an id at the same place is the same row too; but not in a feed
    # whose ids are those of its stations.
    if (
        batch[BY_ID].id_column
        and len(earlier) > 1
        and rows_seen_before(earlier[0], earlier[1:2], BY_ID)[0] < 0.25
    ):
        shares = [*map(max, shares, rows_seen_before(batch, earlier, BY_ID))]
    share, name = (
        (1.0, evidence.identical_to)
        if evidence.identical_to
        else max(zip(shares, (past.batch_id for past in history), strict=True))
    )
    return Rule(
        "resent_ratio",
        share,
        usual_level(evidence, "resent_ratio", None, 0.25) or Limit(0.75, "the default"),
        f"{percent(share)} of the rows were in batch {name} already",
        "resent",
        "Look for a delivery that was sent again, or a source that has stopped updating.",
    )


def _count(evidence: Evidence) -> Iterator[Rule]:
    counts, rows = [past.profile.features for past in evidence.history], evidence.batch.features
    if len(counts) < _FEWEST_FOR_COUNT:
        return
    usual = statistics.median(counts)

    def factor(count: float) -> float:
        return max(count / usual, usual / count)

    # Few rows vary more by chance, and few batches show less of what is usual.
    least = 2 if len(counts) >= FEWEST_BATCHES else 3
    by_chance = factor(max(0.5, usual - 4 * usual**0.5))
    widest = 1.5 * max(map(factor, counts))
    yield Rule(
        "count_factor",
        factor(rows),
        Limit(max(least, by_chance, widest), in_history(len(counts))),
        f"the batch has {plural(rows, 'row')}, where {usual:,.0f} are usual: {factor(rows):.1f} times "
        + ("as many" if rows > usual else "fewer"),
        "unusual_count",
        "Look for a load that stopped early or ran twice, or for another period than usual.",
    )


def _place(evidence: Evidence, earlier: Sequence[Profile]) -> Iterator[Rule]:
    from spatial_health.compare.feeds import Feed

    assert evidence.batch.frame is not None
    feed = Feed.of(evidence.batch, earlier, evidence.batch.frame)
    if (
        len(feed.earlier) < FEWEST_BATCHES
        or len(feed.batch) < _FEWEST_PLACES
        or not (gaps := feed.distances())
    ):
        return
    # Rows that recur at the same places show a shift by the first, and scattered ones by the second.
    signs = {
        "three quarters of the rows lie over {} from any earlier row": gaps,
        "the rows have moved together by at least {}": feed.common_move(),
    }
    factor, says = max(
        (
            metres / max(usual, _LEAST_USUAL_METERS),
            f"{sign.format(distance(metres))}, against {distance(usual)} at most before",
        )
        for sign, (metres, usual) in signs.items()
    )
    yield Rule(
        "displacement_factor",
        factor,
        Limit(2, in_history(len(feed.earlier))),
        says,
        "shifted",
        "Look for a shift, another datum or a new geocoder.",
    )
    share, where = feed.silent_part() or (0, "")
    yield Rule(
        "silent_ratio",
        share,
        Limit(0.05, "the default"),
        f"there are no rows {where}, where {percent(share)} of them usually lie",
        "region_missing",
        "Look for a district, a sensor or a supplier that has stopped reporting.",
    )

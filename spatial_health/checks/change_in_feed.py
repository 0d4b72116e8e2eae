"""The signals of the `change` check for a batch of a feed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from spatial_health.checks import limits
from spatial_health.checks.comparing import rows_of
from spatial_health.checks.evidence import BatchName, Evidence
from spatial_health.checks.history import FEWEST_BATCHES
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number, key_of, since_batch
from spatial_health.checks.values_shown import sample
from spatial_health.common.wording import about, distance, percent, plural
from spatial_health.compare.constants import (
    CANDIDATES,
    DRIFT_METERS,
    LARGE,
    MOST,
    NOTICEABLE,
    SEVERAL,
)
from spatial_health.compare.feeds import Feed, sent_before
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import edition_of


def numbers(evidence: Evidence) -> Iterator[Number]:
    yield from _resent(evidence)
    yield from _count(evidence)
    batch = evidence.edition
    released = [past.batch for past in evidence.recorded.batches if past.released]
    earlier = [own for name, own in evidence.earlier.items() if [name] != released]
    stated = evidence.thresholds.keys() & {"max_silent_ratio", "max_displacement_factor"}
    if len(earlier) < (1 if stated else FEWEST_BATCHES):
        return
    if not ((feed := Feed.of(batch, earlier)).earlier and len(feed.batch)):
        return
    if len(feed.earlier) < FEWEST_BATCHES or len(feed.batch) < SEVERAL or feed.covers_new_ground:
        # There is too little comparable data for a learned limit, but a user's threshold applies.
        yield from (n for n in (_place(batch, feed) if stated else ()) if n.limit_name in stated)
        return
    yield from _place(batch, feed)
    past = evidence.recorded.oldest
    if past and not past.released and (oldest := edition_of(past.profile)):
        feed = feed.since(oldest.in_crs(batch.frame))
        is_known = len(feed.known[0]) >= SEVERAL
        for number in _place(batch, feed, since_batch(past.batch.id)) if is_known else ():
            # Two single batches can differ a lot by chance, so only warn until there is history.
            history = evidence.seen(key_of(evidence, number.key))
            yield replace(number, holds=len(history) >= FEWEST_BATCHES)


def _resent(evidence: Evidence) -> Iterator[Number]:
    batch = evidence.edition
    earlier = [*evidence.earlier.values()]
    twin = evidence.recorded.identical_to
    if not (earlier or twin):
        return
    if twin:
        seen: dict[BatchName, np.ndarray] = {twin: np.ones(len(batch))}
    else:  # if the earlier batch was sampled, one match stands for several rows
        found = sent_before(batch, earlier, _identifying_columns(batch, earlier))
        each = zip(evidence.earlier.items(), found, strict=True)
        seen = {name: rows * max(1, batch.rate / own.rate) for (name, own), rows in each}
    weights = np.array([*seen.values()])
    rows = np.flatnonzero(weights.any(axis=0))
    count = min(round(np.where(weights, weights, np.inf)[:, rows].min(axis=0).sum()), len(batch))
    most = max(seen, key=lambda name: seen[name].sum())
    others = " or another" if (np.count_nonzero(seen[most]) < len(rows)) else ""
    is_estimate = count > len(rows) and batch.rate == 1
    says = f"{about(is_estimate)}{rows_of(batch, count)} were in batch {most.id}{others} already"
    explained = Explanation(says, [OffendingRows(batch, rows, "was sent before")])
    yield Number("resent_ratio", count / len(batch), lambda _: explained, rows=len(batch))


def _identifying_columns(batch: Edition, earlier: Sequence[Edition]) -> Sequence[str]:
    """The columns that identify a row, with its geometry and id.

    A load may add a timestamp or a GUID to each row. So an id is enough. Without one, the
    other times, constants and unique codes are left out, if that shows the latest batch to have come
    again. Neither counts if it normally recurs at the same location, as a station's id does.
    """

    def repeats(number: int, by: Sequence[str]) -> float:
        """The share of a batch that repeats the one before. 0 is this batch, 1 the latest, and so on."""
        later, *before = [batch, *earlier][number : number + 2]
        return float(sent_before(later, before, by)[0].mean())

    if len(earlier) > 1:
        if all(own.id_column for own in (batch, *earlier[:2])) and repeats(1, []) < LARGE:
            return []
        some = {name: sample(batch, name, CANDIDATES) for name in batch.attributes}
        times = [name for name, own in some.items() if own.is_date.mean() >= MOST]
        rest = [n for n, own in some.items() if own.distinct > 1 and not (n in times or own.is_key)]
        for by in ([name, *rest] for name in times):
            usual = (repeats(number, by) for number in range(1, len(earlier)))
            if repeats(0, by) >= MOST and max(usual) < LARGE:
                return by
    return batch.attributes


def _count(evidence: Evidence) -> Iterator[Number]:
    rows = evidence.batch.features
    latest = evidence.recorded.batches[:1]

    def explain(due: float) -> Explanation:
        times = f"{rows / due:.1f} times as many" if rows > due else f"{due / rows:.1f} times fewer"
        return Explanation(
            f"the batch has {plural(rows, 'row')}, where {due:,.0f} are usual: {times}"
        )

    noise = sum(1 / np.sqrt(past.profile.features or 1) for past in latest)
    number = partial(Number, "count_factor", noise=float(noise))
    yield number(rows, explain, "more", level=limits.GROWING_COUNT)
    yield number(1 / rows, lambda low: explain(1 / low), "fewer", level=limits.COUNT)


def _place(batch: Edition, feed: Feed, since: str = "") -> Iterator[Number]:
    in_all = " in all" if since else ""

    def displacement(part: str, says: str, metres: float, before: float) -> Number:
        says = f"{says.format(distance(metres))}{since}, against {distance(before)} before"
        explained = Explanation(
            says, [OffendingRows(batch, np.flatnonzero(batch.placed), "shifted")]
        )
        value = max(0, metres / max(before, DRIFT_METERS / 2) - 1)
        return Number("displacement_factor", value, lambda _: explained, part + in_all)

    # "gap" detects a shift in feeds with fixed locations, and "move" in feeds with scattered ones.
    if len(feed.earlier) > 1:
        yield displacement(
            "gap", "half of the rows lie over {} from any earlier row", *feed.distances()
        )
    yield displacement("move", "the rows have moved together by at least {}", *feed.common_moves())
    share, where, gone = feed.silence()
    says = f"areas that usually have {percent(share)} of the locations have gone silent{since}"
    says += f": there are no rows {where}"
    explained = Explanation(
        says, [OffendingRows(feed.latest, gone, "was where there is no row now", absent=True)]
    )
    # `since` means a comparison with one batch, which is noisier, so shrink the sample size.
    rows = min(len(feed.batch), int(np.median([*map(len, feed.known)]))) // (3 if since else 1)
    # Clustered events, such as fires, leave different areas empty in every batch.
    noise = limits.MARGIN * feed.usual_silence() if share > NOTICEABLE else 0
    yield Number("silent_ratio", share, lambda _: explained, in_all.strip(), rows=rows, noise=noise)

"""Finds a simple description of the rows that had an event, such as being removed or edited.

A program treats all rows of a kind alike, while people's edits are scattered. So this looks for a
decision stump on the earlier edition: the first or the last rows of the file, the rows with one
value of a column, or those above or below a threshold. It also looks for spatial clusters (blocks).
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from spatial_health.common import arrow
from spatial_health.common.samples import LARGE_SAMPLE, SMALL_SAMPLE, sample_rows
from spatial_health.common.wording import plural
from spatial_health.compare.constants import MANY_VALUES, PURITY, TOLERANCE
from spatial_health.compare.forms import NOT_ASCII, Values
from spatial_health.editions.edition import Edition
from spatial_health.editions.places import is_scattered
from spatial_health.editions.values import Reader
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.measures import meaning
from spatial_health.measures.values import texts

WHOLE = "nearly all"
OF_ONE_VALUE = "that had the same value"
_TIMES_CHANCE = 2
_SMALLEST_PAGE = 100
"""Shorter runs of rows are often entered, and later removed, together."""
_SAMPLES = SMALL_SAMPLE, LARGE_SAMPLE, MANY_VALUES
_MIN_NEG_LOG_P = 12
"""The significance that a group needs, as -log(p). High, since thousands of groups are tried."""
Feature = Callable[[Indices], Any]
"""Maps row indices to values. Floats are split by a threshold, and other types by equality."""


@dataclass(frozen=True)
class Group:
    rows: Indices
    """Indices of the group's rows that had the event."""
    says: str
    """Such as "nearly all with the same district". It never quotes a row's value."""
    size: int
    """The effective sample size. A block counts places, since rows at one place change together."""
    examples: Sequence[str] = ()
    column: str | None = None
    """The column whose shared value defines the group, if any."""

    def __len__(self) -> int:
        return self.size


NONE = Group(np.zeros(0, np.intp), "", 0)


def find(
    edition: Edition,
    event: Indices,
    min_rows: float,
    among: Mask | None = None,
    own: Mapping[str, Feature] | None = None,
    *,
    by_amounts: bool = False,
    by_order: bool = True,
) -> Group | None:
    """The largest group of over `min_rows` rows in which nearly all had the `event`, or None.

    `among` masks the rows that could have had the event, and `own` holds extra features to try.
    `by_amounts` also tries thresholds on numeric columns, and `by_order` on the row position.
    """
    if len(event) <= min_rows:
        return None
    others = np.ones(len(edition), dtype=bool) if among is None else among.copy()
    others[event] = False
    rest = np.count_nonzero(others)
    if len(event) >= PURITY * (len(event) + rest):
        return Group(event, WHOLE, len(event))
    min_rows = max(min_rows, _MIN_NEG_LOG_P / math.log1p(rest / len(event)))
    # Try samples of the other rows first: they cheaply rule out nearly every feature.
    every_nth = cache(lambda step: np.flatnonzero(others[::step]) * step)
    found = []
    steps = [*(rest // size for size in _SAMPLES if rest > 2 * size), 1]
    for says, column, feature in (
        _features(edition, own or {}, by_amounts, by_order) if len(event) > min_rows else ()
    ):
        values = feature(event)
        for step in steps:
            if (picked := best_stump(values, feature(every_nth(step)))).sum() <= min_rows:
                break
        else:
            rows = event[picked]
            shared = [f"{column}: {texts(edition.values(column, rows[:1]))[0]}"] if column else []
            found.append(Group(rows, f"{WHOLE} {says}", len(rows), shared, column))
    return max(found, key=len, default=None)


def _features(
    edition: Edition, own: Mapping[str, Feature], by_amounts: bool, by_order: bool
) -> Iterator[tuple[str, str | None, Feature]]:
    yield from ((says, None, feature) for says, feature in own.items())
    for name in edition.attributes:
        column = partial(edition.values, name)
        if name != edition.id_column:
            yield f"with the same {name}", name, partial(_hashes, column)
            some = column(rows := sample_rows(len(edition)))
            if (
                arrow.is_text(some)
                and (has_accents := partial(_having, NOT_ASCII, column))(rows).any()
            ):
                yield f"with non-ASCII characters in {name}", None, has_accents
            if by_amounts and ((values := Values(some)).numbers > 0).any() and not values.is_serial:
                yield f"with the highest or the lowest {name}", None, partial(_amounts, column)
    yield "without a geometry", None, lambda rows: ~edition.placed[rows]
    yield "of one geometry type", None, lambda rows: edition["code", rows]
    yield "with holes", None, lambda rows: edition["holes", rows] > 0
    yield "in several parts", None, lambda rows: edition["parts", rows] > 1
    yield "that are the largest or the smallest", None, lambda rows: edition["size", rows]
    yield "with the most or the fewest vertices", None, lambda rows: edition["vertices", rows] * 1.0
    if edition.description.format != "postgis":
        yield "of one file", None, partial(_hashes, partial(edition.array, "file"))
        if by_order:
            yield "at the start or the end of the file", None, lambda rows: rows * 1.0


def of_column(column: Reader) -> dict[str, Feature]:
    """Extra features for an event in this column, computed from its earlier values."""

    def of(feature: str, rows: Indices) -> Any:
        return getattr(Values(column(rows)), feature)

    return {
        OF_ONE_VALUE: partial(of, "hashes"),
        "that had the highest or the lowest values": partial(of, "numbers"),
        "that had the longest or the shortest values": partial(of, "lengths"),
        "that had a leading zero": partial(_having, "^0", column),
        "that had punctuation": partial(_having, r"[[:punct:]]", column),
    }


def in_pages(edition: Edition, event: Indices) -> Group | None:
    """The event's rows that form long runs in the file, as the lost pages of a download do.

    A run may skip a few rows, since a lost row can be paired with a new one by chance.
    """
    if edition.description.format == "postgis" or edition.rate < 1:
        return None
    rows = np.sort(event)
    size = max(_SMALLEST_PAGE, math.ceil(TOLERANCE * len(edition)))
    ends = rows[size - 1 :]
    starts = np.flatnonzero(ends - rows[: len(ends)] < size / PURITY)
    at = np.arange(len(rows))
    rows = rows[starts.searchsorted(at, "right") > starts.searchsorted(at - size, "right")]
    return Group(rows, "consecutive rows of the file", len(rows)) if len(rows) else None


def _having(pattern: str, column: Reader, rows: Indices) -> Mask:
    return meaning.matching(meaning.as_text(column(rows)).fill_null(""), pattern)


def _amounts(column: Reader, rows: Indices) -> Floats:
    return Values(column(rows)).numbers


def _hashes(column: Reader, rows: Indices) -> Any:
    """Hash the values, but give each time a unique key: rows often expire or are edited by date."""
    own = meaning.of(column(rows))
    return np.where(own.kinds == meaning.TIME, -1 - rows, own.hashes)


def best_stump(with_event: Any, without: Any) -> Mask:
    """Mask of the event's rows that the best decision stump on this feature selects."""
    if with_event.dtype.kind != "f":
        values, which, hits = np.unique(with_event, return_inverse=True, return_counts=True)
        theirs = np.sort(without)
        misses = theirs.searchsorted(values, "right") - theirs.searchsorted(values)
        hits *= hits >= PURITY * (hits + misses)
        return np.asarray((which == hits.argmax()) & hits.any())
    found = []
    for sign in (1, -1):
        ours, theirs = (np.sort(sign * own[~np.isnan(own)]) for own in (with_event, without))
        hits, misses = ours.searchsorted(ours, "right"), theirs.searchsorted(ours, "right")
        found.append(
            sign * with_event <= ours[hits >= PURITY * (hits + misses)].max(initial=-np.inf)
        )
    return max(found, key=np.count_nonzero)  # type: ignore[no-any-return]


def in_a_block(
    edition: Edition,
    event: Indices,
    min_rows: float,
    marked: Callable[[], Mask] | None = None,
    moves: Floats | None = None,
    among: Indices | None = None,
) -> Group | None:
    """Find spatial clusters of the event's rows that are larger than chance would give.

    `marked` returns a mask of the places to cluster, whose rows are in `event` or in `among`. With
    `moves`, the rows' displacements, a cluster's rows must also have moved alike.
    """
    if not edition.has_geometry or len(event) <= min_rows:
        return None
    if is_scattered(edition, event if among is None else among, min_rows):
        return None
    places, by_place = edition.places, None
    own = marked() if marked else places.with_any(event)
    if moves is not None:
        by_place = np.zeros((len(places), 2))
        by_place[places.of_row[event]] = moves
    elif not marked:
        own &= ~places.with_any(np.setdiff1d(edition.stacked_rows, event))
    blocks = places.only(places.blocks(own, min_rows, by_place), event)
    if not blocks or (count := blocks[0].places) <= min_rows:
        return None
    if moves is None and count <= _TIMES_CHANCE * places.by_chance(own, min_rows):
        return None
    says = f"neighbours {edition.where(blocks[0].rows)}"
    if len(blocks) > 1:
        says += f", and in {plural(len(blocks) - 1, 'other place')}"
    return Group(np.concatenate([block.rows for block in blocks]), says, count)

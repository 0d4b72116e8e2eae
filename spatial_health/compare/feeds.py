"""How a batch of a feed differs from the feed's earlier batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from spatial_health.common import hashing, sets
from spatial_health.common import lazy_polars as pl
from spatial_health.common.names import same_columns
from spatial_health.common.samples import LARGE_SAMPLE, sample_of
from spatial_health.compare.constants import FEW, LARGE, MINOR, NEARLY_ALL, SEVERAL
from spatial_health.editions import fingerprint
from spatial_health.editions.edition import Edition
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.measures import meaning

_PROBES = 300
_MEDIAN = 0.5
_ACROSS = np.linspace(MINOR, NEARLY_ALL, FEW)
_EXPECTED_QUANTILE = LARGE
"""The quantile of the earlier batches' shares to expect: nearly every batch had at least that."""


def sent_before(batch: Edition, earlier: Iterable[Edition], by: Sequence[str]) -> list[Mask]:
    """For each earlier edition, a mask of the rows that repeat one of its rows: the same geometry,
    the same id if there is one, and the same values in the columns `by`."""

    @cache
    def of_batch(column: str | None, with_id: bool) -> hashing.Hashes:
        return _hashes(batch, np.arange(len(batch)), column, with_id)

    def repeated_from(edition: Edition) -> Mask:
        names = same_columns(edition.attributes, batch.attributes).items()
        columns = [(then, now) for then, now in names if now and now in by]
        with_id = bool(batch.id_column and edition.id_column)
        rows = [np.arange(len(edition)), np.arange(len(batch))]
        keys = [np.zeros(len(own), np.uint64) for own in rows]
        for then, now in [(None, None), *columns]:  # each one narrows the candidates
            if 2 * len(rows[1]) > len(batch):
                new = of_batch(now, with_id)[rows[1]]
            elif len(rows[1]):
                new = _hashes(batch, rows[1], now, with_id)
            else:
                break
            hashes = _hashes(edition, rows[0], then, with_id), new
            keys = [hashing.mixed(keys[n] + hashes[n]) for n in (0, 1)]
            for n in (0, 1):
                kept = sets.among(keys[n], keys[1 - n])
                keys[n], rows[n] = keys[n][kept], rows[n][kept]
        return np.bincount(rows[1], minlength=len(batch)) > 0

    none = np.zeros(len(batch), dtype=bool)
    return [repeated_from(own) if own.description.has_shapes or not by else none for own in earlier]


def _hashes(edition: Edition, rows: Indices, column: str | None, with_id: bool) -> hashing.Hashes:
    """The hashes of a column's values. For None, those of the shapes, and of the ids if asked."""
    if column is not None:
        return meaning.of(edition.values(column, rows)).hashes.astype(np.uint64)
    found = fingerprint.of_rows(edition, rows, [])
    return found + meaning.of(edition.array("id", rows)).hashes if with_id else found


def _places(edition: Edition) -> Floats:
    """A sample of the distinct locations. It is drawn by hash, so all batches pick the same ones."""
    keys = pl.DataFrame({"key": edition.place_keys}).with_row_index().unique("key", keep="first")
    return edition.geocentric(keys.bottom_k(LARGE_SAMPLE, by="key").sort("key")["index"].to_numpy())


@dataclass
class Feed:
    """The distinct locations of a batch and of the earlier batches, as x, y, z in metres."""

    batch: Floats
    earlier: list[Floats]
    known: list[Floats]
    """The earlier batches that the batch is compared with."""
    latest: Edition

    @classmethod
    def of(cls, batch: Edition, earlier: Sequence[Edition]) -> "Feed":
        places = [found for found in map(_places, earlier) if len(found)]
        return cls(_places(batch), places, places, earlier[0])

    def since(self, oldest: Edition) -> "Feed":
        """Compare the batch with this edition alone, so that slow drift adds up."""
        return replace(self, known=[_places(oldest)], latest=oldest)

    @cached_property
    def _pooled(self) -> Floats:
        return np.concatenate(self.known)

    @cached_property
    def radius(self) -> float:
        return float(np.median([*map(nearby.radius, self.earlier)]))

    @cached_property
    def covers_new_ground(self) -> bool:
        """Whether each batch covers new ground, as in a survey that travels."""
        others = np.concatenate(self.earlier[1:])
        return _median_distance(self.earlier[0], others) > max(self.radius / 2, 1)

    def silence(self) -> tuple[float, str, Indices]:
        """Describe the silent area, where earlier batches had rows and this batch has none. Return
        (its usual share of the locations, its busiest part in words, `latest`'s rows in it)."""
        share, centres, radii = _silent_circles(self.batch, self.known)
        latest = nearby.geocentric(self.latest.frame, self.latest.points())
        # Shrink the radius, so that the circle is still empty after the message rounds it.
        where = nearby.describe_circle(centres[0], NEARLY_ALL * radii[0])
        return share, where, np.flatnonzero(_inside(latest, centres, radii).any(axis=0))

    def usual_silence(self) -> float:
        """The second highest silent share among the earlier batches, by leave-one-out."""
        some = self.known
        shares = [
            _silent_circles(own, [*some[:n], *some[n + 1 :]])[0]
            for n, own in enumerate(some)
            if some[1:]
        ]
        return sorted([0, 0, *shares])[-2]

    def distances(self) -> tuple[float, float]:
        """Return (the median distance from the batch's locations to the nearest earlier one, the
        highest such median among the earlier batches, by leave-one-out)."""
        some = self.earlier
        count = min(len(self.known), len(self.earlier) - 1)
        others = [np.concatenate([*some[n + 1 :], *some[:n]][:count]) for n in range(len(some))]
        # Correct for density: nearest-neighbour distance is proportional to 1 / sqrt(count).
        usual = (
            _median_distance(own, rest) * np.sqrt(max(1, len(rest) / len(self._pooled)))
            for own, rest in zip(some, others, strict=True)
        )
        # Use the median's lower confidence limit: the median jumps if about half the places recur.
        least = max(LARGE, _MEDIAN - 1 / np.sqrt(len(self.batch)))
        return _median_distance(self.batch, self._pooled, least), max(usual)

    def common_moves(self) -> tuple[float, float]:
        """Return (the batch's overall shift, the usual scatter of a batch's median), in metres.

        A busy day in one district moves the median but not the outer quantiles, so
        shift = min(quantile shifts) - range(quantile shifts).
        """
        middles = np.array([np.median(places, axis=0) for places in self.earlier])
        strayed = np.median(np.linalg.norm(middles - np.median(middles, axis=0), axis=1))
        way = np.median(self.batch, axis=0) - np.median(self._pooled, axis=0)
        way /= np.linalg.norm(way) or 1
        now, before = (np.quantile(places @ way, _ACROSS) for places in (self.batch, self._pooled))
        moved = max(0, (now - before).min() - np.ptp(now - before))
        error = self.radius / np.sqrt(min(len(self.batch), len(self._pooled)))
        return float(moved), float(max(strayed, error))


def _silent_circles(batch: Floats, known: Sequence[Floats]) -> tuple[float, Floats, Floats]:
    """Find circles around earlier locations that hold no location of the batch. Return (their usual
    combined share of the locations, centres, radii), busiest circle first."""
    centres = sample_of(np.concatenate(known), _PROBES)
    radii = 0.999 * nearby.nearest(centres, batch)[0]
    shares = [_inside(places, centres, radii).mean(axis=1) for places in known]
    due = np.quantile(shares, _EXPECTED_QUANTILE, axis=0, method="lower") * (radii > 0)
    # A silent area need not be round, so combine all circles in which several rows were expected.
    count = np.count_nonzero(due * len(batch) >= SEVERAL) if len(known) > 1 else 1
    silent = np.argsort(-due, kind="stable")[: max(count, 1)]
    centres, radii = centres[silent], radii[silent]
    together = [_inside(own, centres, radii).any(axis=0).mean() for own in known]
    share = np.quantile(together, _EXPECTED_QUANTILE, method="lower")
    return float(share * (due.max() > 0)), centres, radii


def _inside(places: Floats, centres: Floats, radii: Floats) -> Mask:
    """A (circles, places) mask of containment. |p-c|² = |p|² - 2p·c + |c|² needs one matmul."""
    places, centres = places - centres[0], centres - centres[0]  # recentre to keep precision
    limits = radii**2 - (centres**2).sum(axis=1)
    return np.asarray((places**2).sum(axis=1) - 2 * centres @ places.T <= limits[:, np.newaxis])


def _median_distance(places: Floats, others: Floats, quantile: float = _MEDIAN) -> float:
    return float(np.quantile(nearby.nearest(sample_of(places), others)[0], quantile))

"""How a batch of a feed differs in place from the feed's earlier batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatial_health.compare.points import located
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Floats
from spatial_health.measures.base import Measure
from spatial_health.measures.samples import BY_ID, Sample
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile

# A circle in which this many rows were due is empty by chance about once in 20,000 times.
_LEAST_DUE = 10
_PROBES = 300
_ACROSS = 0.1, 0.3, 0.5, 0.7, 0.9


@dataclass(frozen=True)
class Feed:
    batch: Floats
    earlier: list[Floats]
    """The distinct places of each batch's sample, in space."""

    @classmethod
    def of(cls, batch: Profile, earlier: Sequence[Profile], frame: Crs) -> "Feed":
        def places(profile: Profile) -> Floats:
            space = nearby.in_space(frame, located(profile, profile[BY_ID].entries, frame)[1])
            space = space[np.isfinite(space).all(axis=1)]
            return np.asarray(space[np.sort(np.unique(space, axis=0, return_index=True)[1])])

        return cls(places(batch), [found for found in map(places, earlier) if len(found)])

    def silent_part(self) -> tuple[float, str] | None:
        """The largest share of rows that nearly every earlier batch had in a circle that is now empty."""
        centres = np.concatenate(
            [nearby.thinned(places, _PROBES // len(self.earlier)) for places in self.earlier]
        )
        squares = (0.999 * nearby.nearest(centres, self.batch)[0]) ** 2
        shares = np.zeros((len(self.earlier), len(centres)))
        for number, places in enumerate(self.earlier):
            for part, found in nearby.squared_distances(centres, places):
                shares[number, part] = (found < squares[part, None]).mean(axis=1)
        due = np.quantile(shares, 0.2, axis=0, method="lower")
        if due.max() * min(len(self.batch), np.median([*map(len, self.earlier)])) < _LEAST_DUE:
            return None
        pooled, best = np.concatenate(self.earlier), due.argmax()
        inside = pooled[((pooled - centres[best]) ** 2).sum(axis=1) < squares[best]]
        return float(np.median(shares[:, best])), nearby.describe(inside)

    def distances(self) -> tuple[float, float] | None:
        """How far the batch's rows lie from earlier ones, and the most that any earlier batch's did.

        Each is the lower quartile. None for a feed that moves on with each batch, as a survey does.
        """

        def gap(places: Floats, others: list[Floats]) -> float:
            pooled = np.concatenate(others)
            return float(np.quantile(nearby.nearest(nearby.thinned(places, 150), pooled)[0], 0.25))

        usual = max(
            gap(own, self.earlier[:i] + self.earlier[i + 1 :]) for i, own in enumerate(self.earlier)
        )
        return None if usual > max(self._radius / 2, 1) else (gap(self.batch, self.earlier), usual)

    def common_move(self) -> tuple[float, float]:
        """How far the batch has moved as a whole, and how far a batch's middle usually strays.

        A busy day in one part moves the middle too, but not both ends by as much. So this is the
        least that any part has moved, less the difference between the parts.
        """
        pooled = np.concatenate(self.earlier)
        middles = np.array([np.median(places, axis=0) for places in self.earlier])
        others = (middles.sum(axis=0) - middles) / (len(middles) - 1)
        by_chance = self._radius / len(self.batch) ** 0.5
        usual = max(float(np.linalg.norm(middles - others, axis=1).max()), by_chance)
        way = np.median(self.batch, axis=0) - np.median(pooled, axis=0)
        way /= np.linalg.norm(way) or 1
        now, before = (np.quantile(places @ way, _ACROSS) for places in (self.batch, pooled))
        return float(max(0, (now - before).min() - np.ptp(now - before))), usual

    @cached_property
    def _radius(self) -> float:
        radii = [nearby.radius(places, np.ones(len(places)), 0.8) for places in self.earlier]
        return float(np.median(radii))


def rows_seen_before(
    batch: Profile, earlier: Sequence[Profile], sample: Measure[Sample]
) -> list[float]:
    """For each earlier batch, the share of this one's rows that it had too, alike in all that is kept."""
    ours = batch[sample]
    shares = []
    for profile in earlier:
        theirs = profile[sample]
        rate = min(ours.rate, theirs.rate)
        own, other = (_identities(state.at_rate(rate)) for state in (ours, theirs))
        shares.append(float(np.isin(own, other).mean()) if len(own) else 0.0)
    return shares


def _identities(entries: np.ndarray) -> np.ndarray:
    bits = [entries[axis].copy().view(np.int64) for axis in ("x", "y")]
    return np.asarray(
        bits[0] * 31
        + bits[1] * 17
        + (entries["attributes"].astype(np.int64) << 31)
        + entries["hash"]
    )

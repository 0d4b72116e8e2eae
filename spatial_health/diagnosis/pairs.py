"""What the table of changes says about where the rows have gone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatial_health.common.samples import sample_of
from spatial_health.common.wording import distance
from spatial_health.compare.changes import Changes
from spatial_health.compare.shift import Shift
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.geo.arrays import Mask, Points
from spatial_health.geo.crs import same
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.places import Crs

_IN_PLACE_METERS = 1
# A wrong datum also moves rows alike, but only to about 1e-5 of the layer's size.
_RIGID = 1e-8
# Two CRSs may differ only in their false origin, which is an exact shift, but a long one.
_LEAST_FALSE_ORIGIN_METERS = 50_000


@dataclass(frozen=True)
class Pairs:
    changes: Changes

    @cached_property
    def displaced(self) -> Mask:
        """A mask of the batch's rows that are new, or have left their place."""
        return self.changes.fresh(~(self.changes.metres <= _IN_PLACE_METERS))

    @cached_property
    def stayed(self) -> float:
        """The rows that have kept their coordinates, as a share of the smaller edition."""
        own = self.changes
        count = np.count_nonzero(~own.fresh(own.moved) & own.after.placed)
        return float(count / min(len(own.before), len(own.after)))

    @cached_property
    def plainly_shifted(self) -> Mask:
        """A mask of the rows that share a shift so exact that no other CRS can explain it."""
        found, shift = np.zeros_like(self.displaced), self.changes.shift
        if shift and _IN_PLACE_METERS < shift.metres < _LEAST_FALSE_ORIGIN_METERS:
            old, new = self._ends(shift)
            residual = np.median(np.hypot(*(new - old - shift.offset).T))
            found[self.changes.new[shift.pairs]] = residual < _RIGID * np.ptp(old, axis=0).max()
        return found

    def shift(self, label: Crs, plane: LocalPlane) -> Hypothesis | None:
        """The hypothesis that the rows of `label` have made the common move."""
        if not (same(label, self.changes.after.frame) and (shift := self.changes.shift)):
            return None
        near, (dx, dy) = np.median(self._ends(shift)[1], axis=0), (-shift.offset).tolist()
        east, north = np.subtract(*plane.place(label, np.array([near, near - shift.offset])))
        ways = " and ".join(
            f"{distance(abs(metres))} {names[int(metres > 0)]}"
            for metres, names in ((east, ("west", "east")), (north, ("south", "north")))
            if 0.05 <= abs(metres) < np.inf
        )
        return (
            Hypothesis("shifted", label, f"are shifted {ways}", offset=(dx, dy)) if ways else None
        )

    def _ends(self, shift: Shift) -> tuple[Points, Points]:
        own, pairs = self.changes, sample_of(shift.pairs, 2000)
        return own.before.points(own.old[pairs]), own.after.points(own.new[pairs])

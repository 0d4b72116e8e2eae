"""What the table of changes says about where the rows have gone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatial_health.common.samples import sample_of
from spatial_health.common.wording import distance
from spatial_health.compare.changes import Changes
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.geo.arrays import Mask
from spatial_health.geo.crs import same
from spatial_health.model.places import Crs

_IN_PLACE_METERS, _LEAST_SHIFT_METERS = 1, 0.05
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
        found = np.zeros_like(self.displaced)
        shift = self.changes.shift
        if shift and _IN_PLACE_METERS < shift.metres < _LEAST_FALSE_ORIGIN_METERS:
            own = self.changes
            pairs = sample_of(shift.pairs, 2000)
            old, new = own.before.points(own.old[pairs]), own.after.points(own.new[pairs])
            residual = np.median(np.hypot(*(new - old - shift.offset).T))
            # The centre of a redrawn shape moves too, even if its vertices have stayed.
            rigid = shift.pairs[~own.reshaped[shift.pairs]]
            found[own.new[rigid]] = residual < _RIGID * np.ptp(old, axis=0).max()
        return found

    def shift(self, label: Crs) -> Hypothesis | None:
        """The hypothesis that the rows of `label` have made the common move."""
        shift = self.changes.shift if same(label, self.changes.after.frame) else None
        if not (shift and shift.metres >= _LEAST_SHIFT_METERS):
            return None
        claim = f"are shifted {distance(shift.metres)} {shift.direction}"
        dx, dy = -shift.offset
        return Hypothesis("shifted", label, claim, offset=(float(dx), float(dy)))

"""Scores how well a hypothesis makes the coordinates fit the reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.sampling import Features
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Points
from spatial_health.geo.plane import LocalPlane

CLOSE_METERS = 10.0
MARGIN = 0.1
_PROBES = 300
_FEWEST_MATCHES = 30


@dataclass(frozen=True)
class Fit:
    hypothesis: Hypothesis
    on_vertices: bool
    """Whether the batch's vertices lie far closer to the reference's than chance would put them.
    If not, the batch only lies within the reference's bounding box."""
    metres: float
    """The error of the fit, or else the median distance to the nearest reference vertex."""
    probes: Points

    def distance_to(self, other: "Fit") -> float:
        return float(np.median(np.hypot(*(self.probes - other.probes).T)))


@dataclass(frozen=True)
class ReferenceFitter:
    plane: LocalPlane
    reference: Features | None

    @cached_property
    def vertices(self) -> Points:
        own = self.reference.vertices if self.reference else np.empty((0, 2))
        placed = self.plane.place(self.plane.crs, own)
        placed = placed[(np.abs(placed) < 1e9).all(axis=1)]
        distinct = np.unique(placed[:, 0] + 1j * placed[:, 1])
        return np.column_stack([distinct.real, distinct.imag])

    @cached_property
    def _tree(self) -> nearby.Tree:
        return nearby.Tree(self.vertices)

    @cached_property
    def share(self) -> float:
        """The fraction of the reference's features that are in the sample."""
        own = self.reference
        return len(own.picked) / len(own) * own.edition.rate if own else 0

    @property
    def diagonal(self) -> float:
        """Of the reference's bounding box, in metres."""
        return 2 * float(np.hypot(*self.plane.half_size))

    def probes(self, suspects: Features) -> Points:
        """Vertices of the suspect rows, enough for some to be in the sample of the reference."""
        count = max(_PROBES, round(_FEWEST_MATCHES / (self.share or 1)))
        return np.random.default_rng(0).permutation(suspects.vertices)[:count]

    def place(self, hypothesis: Hypothesis, points: Points) -> Points:
        return self.plane.place(hypothesis.crs, hypothesis.apply(points))

    def share_inside(self, placed: Points, slack: float = CLOSE_METERS) -> float:
        return float(np.mean(self.plane.beyond(placed, MARGIN) <= slack))

    def distances(self, placed: Points) -> Points:
        """The distance from each point to the nearest reference vertex."""
        found = np.full(len(placed), np.inf)
        finite = (np.abs(placed) < 1e9).all(axis=1)
        if len(self.vertices) and finite.any():
            found[finite] = self._tree.closest(placed[finite])[0]
        return found

    def nearest(self, placed: Points, quantile: float) -> float:
        return float(np.quantile(self.distances(placed), quantile, method="lower"))

    def _matched_share(self, placed: Points) -> float:
        """Distinct reference vertices matched, divided by the number of distinct points."""
        points = np.unique(placed, axis=0)
        close = points[self.distances(points) <= CLOSE_METERS]
        return len(np.unique(self._tree.closest(close)[1])) / len(points)

    def _vertex_error(self, placed: Points) -> float:
        """A low quantile of the distances to the reference, or infinity if it may be chance."""
        quantile = 0.3 * self.share
        if not quantile or (error := self.nearest(placed, quantile)) > CLOSE_METERS:
            return np.inf
        # Reject a hypothesis that collapses the batch onto one vertex, such as a row at 0, 0.
        if self._matched_share(placed) < quantile / 2:
            return np.inf
        scattered = placed + np.random.default_rng(0).uniform(-200, 200, placed.shape)
        return error if error <= 0.2 * self.nearest(scattered, quantile) else np.inf

    def fit(self, hypothesis: Hypothesis, subject: Points, least_inside: float) -> Fit | None:
        probes = self.place(hypothesis, subject)
        if self.share_inside(probes) < least_inside:
            return None
        if (error := self._vertex_error(probes)) <= CLOSE_METERS:
            return Fit(hypothesis, True, error, probes)
        return Fit(hypothesis, False, self.nearest(probes[:60], 0.5), probes)

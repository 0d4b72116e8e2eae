"""Scores how well a hypothesis makes the coordinates fit the reference."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.sampling import FeatureSample
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Points
from spatial_health.geo.plane import LocalPlane
from spatial_health.model.places import Crs

CLOSE_METERS = 10.0
MARGIN = 0.1
_PROBES = 300
_OUTLINE_VERTICES = 4000
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])


class Support(IntEnum):
    """The kind of evidence for a fit, strongest first."""

    OUTLINE = 0
    """The batch's outline lies on the reference's, in most directions."""
    VERTICES = 1
    """The batch's vertices lie far closer to the reference's than chance would put them."""
    INSIDE = 2
    """The batch only lies within the reference's bounding box."""


@dataclass(frozen=True)
class Coordinates:
    """A sample of the suspect rows' vertices, in their original coordinates."""

    probes: Points
    outline: Points | None
    """Hull and sampled vertices. None unless the rows should cover the whole reference."""

    @classmethod
    def of(cls, vertices: Points, hull: Points | None) -> "Coordinates":
        shuffled = vertices[np.random.default_rng(0).permutation(len(vertices))[:_OUTLINE_VERTICES]]
        # Reprojection does not preserve a convex hull, so sampled vertices are added to it.
        return cls(shuffled[:_PROBES], None if hull is None else np.concatenate([hull, shuffled]))


@dataclass(frozen=True)
class Fit:
    hypothesis: Hypothesis
    support: Support
    metres: float
    """The error of the fit. For `INSIDE`, the median distance to the nearest reference vertex."""
    probes: Points

    def distance_to(self, other: "Fit") -> float:
        return float(np.median(np.hypot(*(self.probes - other.probes).T)))


@dataclass(frozen=True)
class ReferenceFitter:
    plane: LocalPlane
    reference: FeatureSample
    features: int
    shift: tuple[Crs, Points] | None = None
    """The offset found by comparing the editions, with the CRS that it is measured in."""

    @cached_property
    def vertices(self) -> Points:
        placed = self.plane.place(self.plane.crs, self.reference.vertices)
        placed = placed[(np.abs(placed) < 1e9).all(axis=1)]
        distinct = np.unique(placed[:, 0] + 1j * placed[:, 1])
        return np.column_stack([distinct.real, distinct.imag])

    @cached_property
    def _tree(self) -> nearby.Tree:
        return nearby.Tree(self.vertices)

    @cached_property
    def share(self) -> float:
        """The fraction of the reference's features that are in the sample."""
        return len(self.reference.shapes) / max(self.features, 1)

    @cached_property
    def _reach(self) -> tuple[Points, Points]:
        """Directions and the reference's extent in each. Under 90% read, its box is used."""
        if self.reference.count < 0.9 * self.features:
            return _DIRECTIONS[:, ::8], np.tile(self.plane.half_size, 2)
        return _DIRECTIONS, (
            self.plane.place(self.plane.crs, self.reference.hull) @ _DIRECTIONS
        ).max(axis=0)

    def place(self, hypothesis: Hypothesis, points: Points) -> Points:
        return self.plane.place(hypothesis.crs, hypothesis.apply(points))

    def share_inside(self, placed: Points, slack: float = CLOSE_METERS) -> float:
        return float(np.mean(self.plane.beyond(placed, MARGIN) <= slack))

    def _outline_gaps(self, placed: Points) -> Points:
        directions, reach = self._reach
        finite = placed[(np.abs(placed) < 1e15).all(axis=1)]
        return np.asarray((finite @ directions).max(axis=0, initial=-1e15) - reach)

    def outline_error(self, placed: Points) -> float:
        """The median gap between the outlines, so that a few changed features do not count."""
        gaps = np.sort(np.abs(self._outline_gaps(placed)))
        return float(gaps[len(gaps) // 2])

    def distances(self, placed: Points) -> Points:
        """The distance from each point to the nearest reference vertex."""
        found, finite = np.full(len(placed), np.inf), (np.abs(placed) < 1e9).all(axis=1)
        if len(self.vertices) and finite.any():
            found[finite] = self._tree.closest(placed[finite])[0]
        return found

    def nearest(self, placed: Points, quantile: float) -> float:
        return float(np.quantile(self.distances(placed), quantile, method="lower"))

    def _share_met(self, placed: Points) -> float:
        """Distinct reference vertices matched, divided by the number of distinct points."""
        points = np.unique(placed, axis=0)
        close = points[self.distances(points) <= CLOSE_METERS]
        return len(np.unique(self._tree.closest(close)[1])) / len(points)

    def vertex_error(self, placed: Points) -> float:
        """A low quantile of the distances to the reference, or infinity if it may be chance."""
        quantile = 0.3 * self.share
        if quantile * _PROBES < 3 or (error := self.nearest(placed, quantile)) > CLOSE_METERS:
            return np.inf
        # Reject a hypothesis that collapses the batch onto one vertex, such as a row at 0, 0.
        if self._share_met(placed) < quantile / 2:
            return np.inf
        scattered = placed + np.random.default_rng(0).uniform(-200, 200, placed.shape)
        return error if error <= 0.2 * self.nearest(scattered, quantile) else np.inf

    def fit(self, hypothesis: Hypothesis, subject: Coordinates, least_inside: float) -> Fit | None:
        probes = self.place(hypothesis, subject.probes)
        if self.share_inside(probes) < least_inside:
            return None
        if subject.outline is not None:
            error = self.outline_error(self.place(hypothesis, subject.outline))
            # The median gap over all directions is about 0.7 times the length of a shift.
            if error <= 0.7 * CLOSE_METERS:
                return Fit(hypothesis, Support.OUTLINE, error, probes)
        if (error := self.vertex_error(probes)) <= CLOSE_METERS:
            return Fit(hypothesis, Support.VERTICES, error, probes)
        return Fit(hypothesis, Support.INSIDE, self.nearest(probes[:60], 0.5), probes)

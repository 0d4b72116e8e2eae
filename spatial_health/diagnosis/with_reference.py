"""Finds the cause by comparing the batch with its reference. When in doubt, it names none."""

from collections.abc import Callable

import numpy as np
import shapely

from spatial_health.common.wording import distance
from spatial_health.diagnosis import hypotheses, search
from spatial_health.diagnosis.case import FEW_ROWS, FEW_SHARE, Suspects
from spatial_health.diagnosis.fitting import CLOSE_METERS, MARGIN, Fit, ReferenceFitter
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.sampling import Features
from spatial_health.diagnosis.scope import Scope
from spatial_health.geo import geodesy
from spatial_health.geo.arrays import Floats, Mask
from spatial_health.geo.crs import same
from spatial_health.model.report import Cause

_AT_ZERO = 1e-3
_REACH = 0.25
"""How far from the reference a row counts as near, as a share of the reference's diagonal."""
_MOST, _NEARLY_ALL = 0.5, 0.9


def causes(suspects: Suspects) -> list[Cause]:
    case, group = suspects.case, suspects.group
    if not ((fitter := case.fitter) and suspects.features):
        return []
    if suspects.in_0_360() and (
        fit := fitter.fit(hypotheses.wrapped(group.crs), fitter.probes(suspects.features), 0.999)
    ):
        return _named(suspects, [fit])
    if group.crs.definition and not (case.extent_breached or group.outside):
        return []  # correctly labelled and placed, just not in the expected CRS
    return _Comparison(suspects, fitter).causes()


class _Comparison:
    """Explains the rows that the checks found to be far away, displaced, added or missing."""

    def __init__(self, suspects: Suspects, fitter: ReferenceFitter) -> None:
        self.suspects, self.fitter = suspects, fitter
        self.case, self.group = suspects.case, suspects.group
        group = suspects.group
        self.reach = _REACH * fitter.diagonal + CLOSE_METERS
        self.far = group.strays & (self._beyond(group.outside_boxes) > self.reach)
        """A mask of the far rows in the group's `outside_boxes`."""
        near_boxes = group.outside_boxes[~self.far]
        self.near = np.concatenate([group.inside_corners, near_boxes.reshape(-1, 2)])
        """Corners of boxes around the near rows."""
        self.divided = len(self.near) > 0 and self.far.any()

    def causes(self) -> list[Cause]:
        fits = self._fits_of_all()
        crs = self.fitter.plane.crs
        if fits and not self.group.crs.definition and same(fits[0].hypothesis.crs, crs):
            return []  # only the CRS is missing, which the crs check already reports
        if fits and not (self.divided and self._displaces_near_rows(fits[0])):
            # Among equally good fits, prefer the simplest: relabelling to the reference's CRS.
            fits.sort(key=lambda fit: not fit.hypothesis.relabels_as(crs))
            return _named(self.suspects, fits)
        if among_the_rest := self._displaced_among_the_rest():
            return among_the_rest
        if self.divided and (far := self._far_from_the_rest()):
            return far
        return self._change_of_area() if len(self.near) and len(self.case.groups) == 1 else []

    def _fits_of_all(self) -> list[Fit]:
        # Rows that have stayed are right, and a fix for the whole batch would displace them.
        pairs = self.case.pairs if len(self.case.groups) == 1 else None
        if pairs and pairs.stayed > (0 if pairs.plainly_shifted.any() else _MOST):
            return []
        return self._fits(self.suspects.features, least_inside=0.995 if self.divided else 0.9)

    def _displaces_near_rows(self, fit: Fit) -> bool:
        moved = self.fitter.place(fit.hypothesis, self.near)
        return not (fit.on_vertices and self.fitter.share_inside(moved, self.reach))

    def _fits(self, rows: Features, least_inside: float) -> list[Fit]:
        """The best hypotheses for these rows. A plain shift of their pairs needs no search."""
        fitter, pairs, label = self.fitter, self.case.pairs, self.group.crs
        shift = pairs.shift(label) if pairs else None
        if pairs and shift and pairs.plainly_shifted[rows.rows].mean() >= _NEARLY_ALL:
            return [Fit(shift, on_vertices=True, metres=0, probes=np.empty((0, 2)))]
        others = [self.case.expected, fitter.plane.crs]
        return search.best_fits(fitter, fitter.probes(rows), label, others, least_inside, shift)

    def _beyond(self, boxes: Floats, hypothesis: Hypothesis | None = None) -> Floats:
        """How many metres from the reference the nearer corner of each box lies."""
        fitter = self.fitter
        hypothesis = hypothesis or hypotheses.as_labelled(self.group.crs)
        pieces = np.array_split(boxes, len(boxes) // 50_000 + 1)  # to bound the memory
        placed = (fitter.place(hypothesis, piece.reshape(-1, 2)) for piece in pieces)
        corners = np.concatenate([fitter.plane.beyond(own, MARGIN) for own in placed])
        return np.asarray(np.minimum(corners.reshape(-1, 2).min(axis=1), 1e30))

    def _far_from_the_rest(self) -> list[Cause]:
        """Find the cause when some rows are in place and others are far away."""
        suspects, group, boxes = self.suspects, self.group, self.group.outside_boxes

        def far_and(condition: Mask) -> Scope:
            return suspects.scope.narrowed(group, self.far & condition, self.near)

        def brought_near(hypothesis: Hypothesis) -> Scope:
            """The other far rows have another fault."""
            return far_and(self._beyond(boxes, hypothesis) <= self.reach)

        at_zero = np.abs(boxes).max(axis=1) < _AT_ZERO
        if at_zero[self.far].mean() >= 1 - FEW_SHARE:
            return [suspects.outliers("at 0, 0, where failed geocoding ends up", far_and(at_zero))]
        far = far_and(self.far)
        few = far.rows <= max(FEW_ROWS, FEW_SHARE * group.count) and 2 * far.rows < group.count
        # An edition that is a sample may lack the few far rows.
        far_rows = suspects.features.where(self._beyond(suspects.features.boxes) > self.reach)
        fits = self._fits(far_rows, least_inside=0.98) if far_rows else []
        fits = [fit for fit in fits if not (few and _may_be_chance(fit))]
        if fits or not few:
            return _named(suspects, fits, brought_near)
        furthest = float(self.fitter.plane.boxes_beyond(group.crs, boxes[self.far], 0).max())
        if furthest >= 4e7:
            return [suspects.outliers("nowhere on Earth", far)]
        return [suspects.outliers(f"up to {distance(furthest)} from the reference", far)]

    def _displaced_among_the_rest(self) -> list[Cause]:
        """Find the cause when some rows have stayed in place and others are displaced among them."""
        suspects, case, fitter = self.suspects, self.case, self.fitter
        if not case.pairs:
            return []
        features = suspects.features
        displaced = features.where(case.pairs.displaced[features.rows])
        count = case.edition.scaled_up(len(displaced))
        if not FEW_ROWS < len(displaced) < len(features) or self.far.sum() >= 0.5 * count:
            return []
        if shifted := features.where(case.pairs.plainly_shifted[features.rows]):
            scope = suspects.scope.part(case.edition.scaled_up(len(shifted)))
            return _named(suspects, self._fits(shifted, least_inside=0), lambda _: scope)
        if fitter.share < 1 or not case.breach.may_come_from(count):
            return []

        def matching_rows(hypothesis: Hypothesis) -> Scope:
            """The rows that the hypothesis moves onto a reference vertex. The rest may be new."""
            points, owners = shapely.get_coordinates(displaced.sample(5000), return_index=True)
            firsts = points[np.unique(owners, return_index=True)[1]]
            matches = fitter.distances(fitter.place(hypothesis, firsts)) <= CLOSE_METERS
            return suspects.scope.part(round(matches.mean() * count))

        fits = [fit for fit in self._fits(displaced, least_inside=0.9) if fit.on_vertices]
        return _named(suspects, fits, matching_rows)

    def _change_of_area(self) -> list[Cause]:
        """Find the cause when the coordinates are right but the extent has grown or shrunk."""
        case, plane, rows = self.case, self.fitter.plane, self.suspects.features
        if not (extent := geodesy.whole_extent(plane.crs, case.batch)):
            return []
        low, high = plane.place(plane.crs, np.reshape(geodesy.boxes(plane.crs, extent)[0], (2, 2)))
        # How far the batch reaches past each side of the reference: negative where it falls short.
        sides = np.concatenate([-low, high]) - np.tile(plane.half_size, 2)
        is_feed = case.evidence.load != "snapshot"
        furthest = int(sides.argmax() if is_feed else np.abs(sides).argmax())
        if not np.isfinite(sides).all() or abs(past := sides[furthest]) <= CLOSE_METERS:
            return []
        side = f"{distance(abs(past))} in the {('west', 'south', 'east', 'north')[furthest]}"
        counts = f"{case.batch.rows:,} features against the reference's {case.reference_rows:,}"
        in_place = (case.pairs and case.pairs.stayed > _MOST) or np.abs(sides).min() < 1
        gained = case.batch.rows - case.reference_rows if in_place else 0
        grew = past > 0 and (is_feed or gained > 0)
        shrank = past < 0 and not is_feed and gained < 0
        if grew and case.breach.lies_outside(plane, -plane.half_size, plane.half_size):
            message = f"The area has grown by {side}" + ("." if is_feed else f": {counts}.")
            message += " If that is real, release the batch or update the reference."
            # New rows that share no vertex with the old ones could equally be shifted.
            tied = is_feed and self.fitter.nearest(plane.place(rows.crs, rows.vertices), 0) >= 0.01
            if tied:
                message += " A plain shift would look the same: look at the map first."
            return [Cause(kind="grew", message=message, tied=tied)]
        if shrank and case.breach.lies_outside(plane, low, high):
            message = (
                f"This is a part of the reference: {counts}, falling short by {side}. "
                "Load the rest. If it is meant to be smaller, release it or update the reference."
            )
            return [Cause(kind="partial", message=message)]
        return []


def _may_be_chance(fit: Fit) -> bool:
    """Some shift moves a few rows onto the reference, and some CRS moves them into its box."""
    kind = fit.hypothesis.kind
    return kind == "shifted" or (kind == "wrong_crs" and not fit.on_vertices)


def _named(
    suspects: Suspects, fits: list[Fit], part_of: Callable[[Hypothesis], Scope] | None = None
) -> list[Cause]:
    """Build a cause for each distinct fit. `part_of` narrows it to part of the rows."""
    shown = search.distinct(fits)
    named = []
    for fit in shown:
        hypothesis = fit.hypothesis
        others = search.equivalents(fit, fits)
        text = "Read that way, " if hypothesis.kind == "wrong_crs" else "With that undone, "
        if fit.on_vertices:
            error = distance(max(fit.metres, 0.01))
            text += f"their vertices lie within {error} of the reference's."
        else:
            text += "they lie inside the reference's box."
        if others:
            text += f" {', '.join(crs.label for crs in others[:3])} would fit as well."
        if tied := len(shown) > 1:
            text += " This ties with another reading: look at the map before you act."
        srid = others[0].srid if others and hypothesis.kind == "wrong_units" else None
        part = part_of(hypothesis) if part_of else None
        named.append(suspects.cause(hypothesis, text, part, tied=tied, srid=srid))
    return named

"""Finds the cause by comparing the batch with its reference. When in doubt, it names none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely

from spatial_health.common.wording import distance
from spatial_health.diagnosis import hypotheses, search
from spatial_health.diagnosis.case import FEW_ROWS, FEW_SHARE, Suspects
from spatial_health.diagnosis.fitting import (
    CLOSE_METERS,
    MARGIN,
    Coordinates,
    Fit,
    ReferenceFitter,
    Support,
)
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.scope import Scope
from spatial_health.geo.arrays import Floats, Mask, Objects, Points
from spatial_health.geo.crs import same
from spatial_health.model.places import Crs
from spatial_health.model.report import Cause

_AT_ZERO = 1e-3


@dataclass(frozen=True)
class _Split:
    """Splits the rows into those in or near the reference and those beyond a wide gap."""

    near: Points
    """Points that outline the near rows."""
    far: Mask
    """A mask of the far rows in the group's `outside_boxes`."""
    far_sample: Objects
    reach: float
    """The largest distance from the reference, in metres, that counts as near."""


def causes(suspects: Suspects, fitter: ReferenceFitter) -> list[Cause]:
    case, group, label = suspects.case, suspects.group, suspects.group.crs
    vertices = np.concatenate([group.inside.vertices, group.outside.vertices])
    covers_reference = case.snapshot and len(case.groups) == 1
    whole = Coordinates.of(vertices, suspects.hull if covers_reference else None)
    if suspects.in_0_360() and (fit := fitter.fit(hypotheses.wrapped(label), whole, 0.999)):
        return _causes(suspects, [fit])
    if label.definition and not (case.extent_breached or group.outside.count):
        return []  # correctly labelled and placed, just not in the expected CRS

    split = _split(suspects, fitter)
    near, far = split.near, split.far_sample
    divided = len(near) > 0 and len(far) > 0
    others = [case.expected, fitter.plane.crs]
    fits = search.best_fits(fitter, whole, label, others, least_inside=0.995 if divided else 0.9)
    if fits and not label.definition and same(fits[0].hypothesis.crs, fitter.plane.crs):
        return []  # only the CRS is missing, which the crs check already reports
    if fits and len(near) and split.far.any():
        # A hypothesis that fits most rows must not displace the few that are already correct.
        moved = fitter.place(fits[0].hypothesis, near)
        if fits[0].support == Support.INSIDE or not fitter.share_inside(moved, split.reach):
            fits = []
    if fits:
        # Among equally good fits, prefer the simplest: relabelling to the reference's CRS.
        fits.sort(key=lambda fit: not _is_relabelling(fit.hypothesis, fitter.plane.crs))
        return _causes(suspects, fits)
    if partly := _strays_among_the_rest(suspects, fitter, far) or (
        divided and _part(suspects, fitter, split)
    ):
        return partly
    if divided:
        return []
    return _change_of_area(suspects, fitter, whole) if len(near) and len(case.groups) == 1 else []


def _is_relabelling(hypothesis: Hypothesis, crs: Crs) -> bool:
    return hypothesis.kind == "wrong_crs" and same(hypothesis.crs, crs)


def _beyond(fitter: ReferenceFitter, hypothesis: Hypothesis, boxes: Floats) -> Floats:
    """How many metres from the reference the nearer corner of each box lies."""
    pieces = np.array_split(boxes, len(boxes) // 50_000 + 1)  # to bound the memory
    corners = [
        fitter.plane.beyond(fitter.place(hypothesis, p.reshape(-1, 2)), MARGIN) for p in pieces
    ]
    return np.asarray(np.minimum(np.concatenate(corners).reshape(-1, 2).min(axis=1), 1e30))


def _split(suspects: Suspects, fitter: ReferenceFitter) -> _Split:
    group, labelled = suspects.group, hypotheses.as_labelled(suspects.group.crs)
    beyond = _beyond(fitter, labelled, group.outside_boxes)
    size = 2 * float(np.hypot(*fitter.plane.half_size))
    widest_step = max(0.25, 2 / np.sqrt(suspects.case.reference_features)) * size + CLOSE_METERS
    steps = np.concatenate([[0], np.sort(beyond)])
    gaps = np.flatnonzero(np.diff(steps) > widest_step)
    reach = float(steps[gaps[0] if len(gaps) else -1] + widest_step)
    sample = group.outside.shapes
    return _Split(
        near=np.concatenate(
            [group.inside.hull, group.outside_boxes[beyond <= reach].reshape(-1, 2)]
        ),
        far=beyond > reach,
        far_sample=sample[_beyond(fitter, labelled, shapely.bounds(sample)) > reach],
        reach=reach,
    )


def _part(suspects: Suspects, fitter: ReferenceFitter, split: _Split) -> list[Cause]:
    """Find the cause when some rows are in place and others are far away."""
    group, vertices = suspects.group, shapely.get_coordinates(split.far_sample)
    boxes = group.outside_boxes

    def far_and(condition: Mask) -> Scope:
        return suspects.scope.narrowed(group, split.far & condition, split.near)

    at_zero = np.abs(boxes).max(axis=1) < _AT_ZERO
    if at_zero[split.far].mean() >= 1 - FEW_SHARE:
        return [suspects.outliers("at 0, 0, where failed geocoding ends up", far_and(at_zero))]
    far = far_and(split.far)
    few = far.rows <= max(FEW_ROWS, FEW_SHARE * group.count) and 2 * far.rows < group.count
    others = [suspects.case.expected, fitter.plane.crs]
    fits = search.best_fits(
        fitter, Coordinates.of(vertices, None), suspects.group.crs, others, least_inside=0.98
    )
    # A few rows can be moved onto the reference, or into its box, by chance.
    fits = [
        f
        for f in fits
        if not few
        or (
            f.hypothesis.kind != "shifted"
            and (f.support < Support.INSIDE or f.hypothesis.kind != "wrong_crs")
        )
    ]
    if fits:
        # Rows that the hypothesis does not move near the reference have another fault.
        return _causes(
            suspects,
            fits,
            lambda hypothesis: far_and(_beyond(fitter, hypothesis, boxes) <= split.reach),
        )
    furthest = float(fitter.plane.beyond(fitter.plane.place(suspects.group.crs, vertices)).max())
    where = (
        f"up to {distance(furthest)} from the reference" if furthest < 4e7 else "nowhere on Earth"
    )
    return [suspects.outliers(where, far)] if few else []


def _strays_among_the_rest(
    suspects: Suspects, fitter: ReferenceFitter, far: np.ndarray
) -> list[Cause]:
    """Find the cause when some rows match the reference's vertices and others are displaced."""
    if fitter.share < 1:
        return []
    shapes = np.concatenate([suspects.group.inside.shapes, suspects.group.outside.shapes])[:5000]
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    firsts = points[np.unique(owners, return_index=True)[1]]
    is_astray = fitter.distances(fitter.plane.place(suspects.group.crs, firsts)) > 1
    astray = shapes[is_astray]
    if not FEW_ROWS < len(astray) < 0.9 * len(shapes) or len(far) >= 0.5 * len(astray):
        return []
    subject = Coordinates.of(shapely.get_coordinates(astray), None)
    fits = search.best_fits(fitter, subject, suspects.group.crs, [], least_inside=0.9)
    on_vertices = [fit for fit in fits if fit.support == Support.VERTICES]

    def brought_home(hypothesis: Hypothesis) -> Scope:
        """The rows that the hypothesis moves onto a reference vertex. The rest may be new."""
        home = fitter.distances(fitter.place(hypothesis, firsts[is_astray])) <= CLOSE_METERS
        return suspects.scope.part(round(home.sum() * suspects.group.count / len(shapes)))

    return _causes(suspects, on_vertices, brought_home)


def _change_of_area(suspects: Suspects, fitter: ReferenceFitter, whole: Coordinates) -> list[Cause]:
    """Find the cause when the coordinates are right but the extent has grown or shrunk."""
    case, plane, label = suspects.case, fitter.plane, suspects.group.crs
    placed = plane.place(label, np.concatenate([suspects.hull, whole.probes]))
    # How far the batch reaches past each side of the reference: negative where it falls short.
    sides = np.concatenate([-placed.min(axis=0), placed.max(axis=0)]) - np.tile(plane.half_size, 2)
    fit = fitter.fit(hypotheses.as_labelled(label), whole, 0)
    in_place = (fit is not None and fit.support < Support.INSIDE and fit.metres < 1) or np.abs(
        sides
    ).min() < 1
    counts = f"{case.features:,} features against the reference's {case.reference_features:,}"
    furthest = int(np.abs(sides).argmax() if case.snapshot else sides.argmax())
    side = f"{distance(abs(sides[furthest]))} in the {('west', 'south', 'east', 'north')[furthest]}"
    more = case.features > case.reference_features and in_place
    if not np.isfinite(sides).all() or abs(sides[furthest]) <= CLOSE_METERS:
        return []
    if (
        sides[furthest] > 0
        and (more or not case.snapshot)
        and case.breach.lies_outside(plane, -plane.half_size, plane.half_size)
    ):
        message = (
            f"The area has grown by {side}"
            + (f": {counts}." if case.snapshot else ".")
            + " If that is real, release the batch or update the reference."
        )
        # New rows that share no vertex with the old ones could equally be shifted.
        tied = not (case.snapshot or fitter.nearest(placed, 0) < 0.01)
        doubt = " A plain shift would look the same: look at the map first." * tied
        return [Cause(kind="grew", message=message + doubt, tied=tied)]
    if (
        case.snapshot
        and in_place
        and case.features < case.reference_features
        and sides[furthest] < 0
        and case.breach.lies_outside(plane, placed.min(axis=0), placed.max(axis=0))
    ):
        message = (
            f"This is a part of the reference: {counts}, falling short by {side}. "
            "Load the rest. If it is meant to be smaller, release it or update the reference."
        )
        return [Cause(kind="partial", message=message)]
    return []


def _causes(
    suspects: Suspects, fits: list[Fit], scope_of: Callable[[Hypothesis], Scope] | None = None
) -> list[Cause]:
    """Build a cause for each distinct fit. `scope_of` narrows it to part of the rows."""
    shown, tied = search.distinct(fits)
    named = []
    for fit in shown:
        scope = scope_of(fit.hypothesis) if scope_of else suspects.scope
        cause = suspects.cause(fit.hypothesis, search.evidence(fit, fits, tied), scope)
        equivalents = search.equivalents(fit, fits) if cause.kind == "wrong_units" else []
        named.append(
            cause.model_copy(
                update={"tied": tied, "srid": equivalents[0].srid if equivalents else cause.srid}
            )
        )
    return named

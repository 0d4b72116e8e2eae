"""Finds the cause by comparing the batch with its reference. In doubt, it names none."""

from dataclasses import replace

import numpy as np
import shapely

from spatial_health.common.wording import distance
from spatial_health.diagnosis import hypotheses, search
from spatial_health.diagnosis.case import FEW_ROWS, FEW_SHARE, Suspects, box_around
from spatial_health.diagnosis.fitting import (
    CLOSE_METERS,
    MARGIN,
    Coordinates,
    Fit,
    ReferenceFitter,
    Support,
)
from spatial_health.diagnosis.fixes import Scope
from spatial_health.geo.arrays import Points
from spatial_health.geo.crs import same
from spatial_health.model.report import Cause


def causes(suspects: Suspects, fitter: ReferenceFitter) -> list[Cause]:
    case, group, label = suspects.case, suspects.group, suspects.group.crs
    vertices = np.concatenate([group.inside.vertices, group.outside.vertices])
    covers_reference = case.snapshot and len(case.groups) == 1
    whole = Coordinates.of(vertices, suspects.hull if covers_reference else None)
    if suspects.in_0_360() and (fit := fitter.fit(hypotheses.wrapped(label), whole, 0.999)):
        return _causes(suspects, [fit], suspects.scope)
    if label.definition and not (case.extent_breached or group.outside.count):
        return []  # rightly labelled and in place: only not in the CRS that was expected

    near, far = _split(suspects, fitter)
    divided = len(near) > 0 and len(far) > 0
    others = [case.expected, fitter.plane.crs]
    fits = search.best_fits(fitter, whole, label, others, least_inside=0.995 if divided else 0.9)
    if fits and not label.definition and same(fits[0].hypothesis.crs, fitter.plane.crs):
        return []  # a label is missing, which the crs check says already
    if fits and not (divided and fits[0].support == Support.INSIDE):
        return _causes(suspects, fits, suspects.scope)
    if partly := _strays_among_the_rest(suspects, fitter, far) or (
        divided and _part(suspects, fitter, near, far)
    ):
        return partly
    if divided:
        return []
    return _change_of_area(suspects, fitter, whole) if len(near) and len(case.groups) == 1 else []


def _split(suspects: Suspects, fitter: ReferenceFitter) -> tuple[Points, np.ndarray]:
    """The outline of the rows in or next to the reference, and the sampled rows past a gap."""
    plane, outside = fitter.plane, suspects.group.outside.shapes
    corners = plane.place(suspects.group.crs, shapely.bounds(outside).reshape(-1, 2))
    beyond = np.minimum(plane.beyond(corners, MARGIN).reshape(-1, 2).min(axis=1), 1e30)
    size = 2 * float(np.hypot(*plane.half_size))
    widest_step = max(0.25, 2 / np.sqrt(suspects.case.reference_features)) * size + CLOSE_METERS
    steps = np.concatenate([[0], np.sort(beyond)])
    gaps = np.flatnonzero(np.diff(steps) > widest_step)
    is_far = beyond > steps[gaps[0]] if len(gaps) else np.zeros(len(beyond), dtype=bool)
    near = np.concatenate([suspects.group.inside.hull, shapely.get_coordinates(outside[~is_far])])
    return near, outside[is_far]


def _part(
    suspects: Suspects, fitter: ReferenceFitter, near: Points, far: np.ndarray
) -> list[Cause]:
    """Some rows are in place, and others far away."""
    outside = suspects.group.outside
    rows = round(len(far) * outside.count / len(outside.shapes))
    vertices = shapely.get_coordinates(far)
    span = np.ptp(near, axis=0)
    scope = replace(
        suspects.scope,
        sound=box_around(near, 0.01 * span + 1e-6),
        wrong=box_around(vertices, 0.01 * np.ptp(vertices, axis=0) + 1e-6),
    )
    if len(outside.shapes) < outside.count:
        scope = replace(scope, wrong=box_around(outside.hull, 1e-6))
    few = (
        rows <= max(FEW_ROWS, FEW_SHARE * suspects.group.count) and 2 * rows < suspects.group.count
    )
    if np.abs(vertices).max() < 1e-3:
        return [suspects.outliers(rows, "at 0, 0, where failed geocoding ends up", scope)]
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
        return _causes(suspects, fits, scope, rows)
    furthest = float(fitter.plane.beyond(fitter.plane.place(suspects.group.crs, vertices)).max())
    where = (
        f"up to {distance(furthest)} from the reference" if furthest < 4e7 else "nowhere on Earth"
    )
    return [suspects.outliers(rows, where, scope)] if few else []


def _strays_among_the_rest(
    suspects: Suspects, fitter: ReferenceFitter, far: np.ndarray
) -> list[Cause]:
    """Most rows lie on the reference's vertices, and the others would if they were moved."""
    if fitter.share < 1:
        return []
    shapes = np.concatenate([suspects.group.inside.shapes, suspects.group.outside.shapes])[:5000]
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    firsts = points[np.unique(owners, return_index=True)[1]]
    astray = shapes[fitter.distances(fitter.plane.place(suspects.group.crs, firsts)) > 1]
    if not FEW_ROWS < len(astray) < 0.9 * len(shapes) or len(far) >= 0.5 * len(astray):
        return []
    subject = Coordinates.of(shapely.get_coordinates(astray), None)
    fits = search.best_fits(fitter, subject, suspects.group.crs, [], least_inside=0.9)
    rows = round(len(astray) * suspects.group.count / len(shapes))
    scope = replace(suspects.scope, sound=box_around(suspects.hull))
    advice = " They lie among the correct rows, so no command can pick them out: load them again."
    return [
        cause.model_copy(update={"fix": None, "message": cause.message + advice})
        for cause in _causes(
            suspects, [fit for fit in fits if fit.support == Support.VERTICES], scope, rows
        )
    ]


def _change_of_area(suspects: Suspects, fitter: ReferenceFitter, whole: Coordinates) -> list[Cause]:
    """The coordinates are right, but cover more or less than the reference."""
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
    if np.isfinite(sides).all() and sides[furthest] > 0 and (more or not case.snapshot):
        message = (
            f"The area has grown by {side}, with no gap between the old and the new"
            + (f": {counts}." if case.snapshot else ".")
            + " If that is real, let the batch through."
        )
        # New rows that share no vertex with the old ones say nothing of where they belong.
        tied = not (case.snapshot or fitter.nearest(placed, 0) < 0.01)
        doubt = " A plain shift would look the same: look at the map first." * tied
        return [Cause(kind="grew", message=message + doubt, fix=case.accept_command, tied=tied)]
    if (
        case.snapshot
        and in_place
        and case.features < case.reference_features
        and sides[furthest] < 0
    ):
        message = (
            f"This is a part of the reference: {counts}, falling short by {side}. "
            "Load the rest, or if that is intended, judge it as an increment."
        )
        return [Cause(kind="partial", message=message, fix=case.incremental_command)]
    return []


def _causes(
    suspects: Suspects, fits: list[Fit], scope: Scope, rows: int | None = None
) -> list[Cause]:
    shown, tied = search.distinct(fits)
    named = []
    for fit in shown:
        cause = suspects.cause(fit.hypothesis, search.evidence(fit, fits, tied), scope, rows)
        twins = search.twins(fit, fits) if cause.kind == "wrong_units" else []
        named.append(
            cause.model_copy(update={"tied": tied, "srid": twins[0].srid if twins else cause.srid})
        )
    return named

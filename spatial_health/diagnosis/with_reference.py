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
    Fit,
    ReferenceFitter,
    Support,
)
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.sampling import Features
from spatial_health.diagnosis.scope import Scope
from spatial_health.geo import geodesy
from spatial_health.geo.arrays import Floats, Mask, Points
from spatial_health.geo.crs import same
from spatial_health.model.places import Crs
from spatial_health.model.report import Cause

_AT_ZERO = 1e-3
_MOST, _NEARLY_ALL = 0.5, 0.9


@dataclass(frozen=True)
class _Split:
    """Splits the rows into those in or near the reference and those beyond a wide gap."""

    near: Points
    """Corners of boxes around the near rows."""
    far: Mask
    """A mask of the far rows in the group's `outside_boxes`."""
    reach: float
    """The largest distance from the reference, in metres, that counts as near."""


def causes(suspects: Suspects, fitter: ReferenceFitter) -> list[Cause]:
    case, group, label = suspects.case, suspects.group, suspects.group.crs
    if suspects.in_0_360() and (
        fit := fitter.fit(hypotheses.wrapped(label), fitter.probes(suspects.features), 0.999)
    ):
        return _causes(suspects, [fit])
    if label.definition and not (case.extent_breached or group.outside):
        return []  # correctly labelled and placed, just not in the expected CRS

    split = _split(suspects, fitter)
    near = split.near
    divided = len(near) > 0 and split.far.any()
    # Rows that have stayed are right, and a fix for the whole batch would displace them.
    pairs = case.pairs if len(case.groups) == 1 else None
    is_partial = pairs and pairs.stayed > (0 if pairs.plainly_shifted.any() else _MOST)
    least_inside = 0.995 if divided else 0.9
    fits = [] if is_partial else _fits(suspects, fitter, suspects.features, least_inside)
    if fits and not label.definition and same(fits[0].hypothesis.crs, fitter.plane.crs):
        return []  # only the CRS is missing, which the crs check already reports
    if fits and divided:
        # A hypothesis that fits most rows must not displace the few that are already correct.
        moved = fitter.place(fits[0].hypothesis, near)
        if fits[0].support == Support.INSIDE or not fitter.share_inside(moved, split.reach):
            fits = []
    if fits:
        # Among equally good fits, prefer the simplest: relabelling to the reference's CRS.
        fits.sort(key=lambda fit: not _is_relabelling(fit.hypothesis, fitter.plane.crs))
        return _causes(suspects, fits)
    if partly := _strays_among_the_rest(suspects, fitter, split) or (
        divided and _part(suspects, fitter, split)
    ):
        return partly
    if divided:
        return []
    return _change_of_area(suspects, fitter) if len(near) and len(case.groups) == 1 else []


def _fits(
    suspects: Suspects, fitter: ReferenceFitter, rows: Features, least_inside: float
) -> list[Fit]:
    """The best hypotheses for these rows. No search is needed if their pairs show a plain shift."""
    pairs, label = suspects.case.pairs, suspects.group.crs
    shift = pairs.shift(label, fitter.plane) if pairs else None
    if pairs and shift and pairs.plainly_shifted[rows.rows].mean() >= _NEARLY_ALL:
        return [Fit(shift, Support.VERTICES, metres=0, probes=np.empty((0, 2)))]
    others = [suspects.case.expected, fitter.plane.crs]
    return search.best_fits(fitter, fitter.probes(rows), label, others, least_inside, shift)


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
    return _Split(
        near=np.concatenate(
            [group.inside_corners, group.outside_boxes[beyond <= reach].reshape(-1, 2)]
        ),
        far=beyond > reach,
        reach=reach,
    )


def _part(suspects: Suspects, fitter: ReferenceFitter, split: _Split) -> list[Cause]:
    """Find the cause when some rows are in place and others are far away."""
    group, boxes = suspects.group, suspects.group.outside_boxes

    def far_and(condition: Mask) -> Scope:
        return suspects.scope.narrowed(group, split.far & condition, split.near)

    at_zero = np.abs(boxes).max(axis=1) < _AT_ZERO
    if at_zero[split.far].mean() >= 1 - FEW_SHARE:
        return [suspects.outliers("at 0, 0, where failed geocoding ends up", far_and(at_zero))]
    far = far_and(split.far)
    few = far.rows <= max(FEW_ROWS, FEW_SHARE * group.count) and 2 * far.rows < group.count
    labelled, features = hypotheses.as_labelled(group.crs), suspects.features
    far_rows = features.where(_beyond(fitter, labelled, features.boxes) > split.reach)
    # An edition that is a sample may lack the few far rows.
    fits = _fits(suspects, fitter, far_rows, least_inside=0.98) if far_rows else []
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
    furthest = float(fitter.plane.boxes_beyond(group.crs, boxes[split.far], 0).max())
    where = (
        f"up to {distance(furthest)} from the reference" if furthest < 4e7 else "nowhere on Earth"
    )
    return [suspects.outliers(where, far)] if few else []


def _strays_among_the_rest(
    suspects: Suspects, fitter: ReferenceFitter, split: _Split
) -> list[Cause]:
    """Find the cause when some rows have stayed in place and others are displaced among them."""
    case, features = suspects.case, suspects.features
    if not case.pairs:
        return []
    astray = features.where(case.pairs.displaced[features.rows])
    count = case.edition.in_all(len(astray))
    if not FEW_ROWS < len(astray) < len(features) or split.far.sum() >= 0.5 * count:
        return []
    if shifted := features.where(case.pairs.plainly_shifted[features.rows]):
        scope = suspects.scope.part(case.edition.in_all(len(shifted)))
        return _causes(suspects, _fits(suspects, fitter, shifted, 0), lambda _: scope)
    if fitter.share < 1 or not case.breach.may_come_from(count):
        return []
    fits = _fits(suspects, fitter, astray, least_inside=0.9)

    def brought_home(hypothesis: Hypothesis) -> Scope:
        """The rows that the hypothesis moves onto a reference vertex. The rest may be new."""
        points, owners = shapely.get_coordinates(astray.sample(5000), return_index=True)
        firsts = points[np.unique(owners, return_index=True)[1]]
        home = fitter.distances(fitter.place(hypothesis, firsts)) <= CLOSE_METERS
        return suspects.scope.part(round(home.mean() * count))

    return _causes(suspects, [fit for fit in fits if fit.support == Support.VERTICES], brought_home)


def _change_of_area(suspects: Suspects, fitter: ReferenceFitter) -> list[Cause]:
    """Find the cause when the coordinates are right but the extent has grown or shrunk."""
    case, plane, rows = suspects.case, fitter.plane, suspects.features
    if not (extent := geodesy.whole_extent(plane.crs, case.batch)):
        return []
    low, high = plane.place(plane.crs, np.reshape(geodesy.boxes(plane.crs, extent)[0], (2, 2)))
    # How far the batch reaches past each side of the reference: negative where it falls short.
    sides = np.concatenate([-low, high]) - np.tile(plane.half_size, 2)
    in_place = (case.pairs and case.pairs.stayed > _MOST) or np.abs(sides).min() < 1
    counts = f"{case.batch.rows:,} features against the reference's {case.reference_features:,}"
    furthest = int(np.abs(sides).argmax() if case.snapshot else sides.argmax())
    side = f"{distance(abs(sides[furthest]))} in the {('west', 'south', 'east', 'north')[furthest]}"
    more = case.batch.rows > case.reference_features and in_place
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
        tied = not case.snapshot and fitter.nearest(plane.place(rows.crs, rows.vertices), 0) >= 0.01
        doubt = " A plain shift would look the same: look at the map first." * tied
        return [Cause(kind="grew", message=message + doubt, tied=tied)]
    if (
        case.snapshot
        and in_place
        and case.batch.rows < case.reference_features
        and sides[furthest] < 0
        and case.breach.lies_outside(plane, low, high)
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

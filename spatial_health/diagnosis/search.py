"""Tests each hypothesis about the coordinates against the reference, and keeps the best."""

from collections.abc import Iterable, Iterator

import numpy as np

from spatial_health.diagnosis import candidates, hypotheses
from spatial_health.diagnosis.fitting import CLOSE_METERS, Fit, ReferenceFitter
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.geo.arrays import Points
from spatial_health.geo.crs import same
from spatial_health.model.places import Crs

_EXACT_METERS = 0.02
# A bounding box test cannot tell datums apart, so fits this close count as one.
_SAME_PLACE_METERS = 500
_MOST_SHOWN = 3


def best_fits(
    fitter: ReferenceFitter,
    subject: Points,
    label: Crs,
    others: list[Crs],
    least_inside: float,
    shift: Hypothesis | None,
) -> list[Fit]:
    """The best-fitting hypotheses, likeliest first. `others` are CRSs that the run names."""
    current = fitter.fit(hypotheses.as_labelled(label), subject, 0)
    assert current is not None
    if current.on_vertices and current.metres < 1:
        return []
    # Landing inside the reference's bounding box is evidence only if the data was far from it.
    was_far = np.median(fitter.plane.beyond(current.probes)) > fitter.diagonal
    fits: list[Fit] = []

    def is_evidence(fit: Fit) -> bool:
        if fit.on_vertices:
            return not current.on_vertices or 3 * fit.metres < current.metres
        if fit.hypothesis.kind == "shifted":  # some shift brings anything into a box
            return False
        if fit.hypothesis.kind != "wrong_crs":  # too few of these for a chance match
            return fitter.share_inside(current.probes) < 0.7
        return bool(was_far) and candidates.within_area_of_use(fit.hypothesis.crs, subject)

    def fitting(tried: Iterable[Hypothesis]) -> list[Fit]:
        found = (fitter.fit(hypothesis, subject, least_inside) for hypothesis in tried)
        return [fit for fit in found if fit and is_evidence(fit)]

    def relabellings(systems: Iterable[Crs]) -> Iterator[Hypothesis]:
        tried = [label, *(fit.hypothesis.crs for fit in fits)]
        for crs in systems:
            if crs.definition and not any(same(crs, old) for old in tried):
                yield hypotheses.relabelled(crs, label)

    def cheapest_first() -> Iterator[Iterable[Hypothesis]]:
        yield hypotheses.coordinate_mistakes(label)
        yield relabellings(dict.fromkeys(others))
        for hypothesis in relabellings(candidates.likely_systems(fitter, subject, "EPSG")):
            yield [hypothesis]
        yield [shift] if shift else []

    for tried in cheapest_first():
        fits += fitting(tried)
        if any(map(_is_final, fits)):
            break
    if was_far and not fits:  # ESRI codes are too rare to suggest on weak evidence
        found = fitting(relabellings(candidates.likely_systems(fitter, subject, "ESRI")))
        fits = [fit for fit in found if fit.on_vertices]
    return _best(fits, current) if fits else []


def _is_final(fit: Fit) -> bool:
    """Wrong units may also be another CRS, such as the same zone in feet, which is worth naming."""
    return fit.on_vertices and fit.metres <= _EXACT_METERS and fit.hypothesis.kind != "wrong_units"


def _best(fits: list[Fit], current: Fit) -> list[Fit]:
    """The fits with the strongest kind of evidence, and about the smallest error."""
    fits = [fit for fit in fits if fit.on_vertices] or fits
    least = min(fit.metres for fit in fits)
    allowed = 1.5 * least + _EXACT_METERS if fits[0].on_vertices else 3 * least + _SAME_PLACE_METERS
    # Two grids for one datum differ by a metre or two, which a plain shift would always beat.
    if fits[-1].hypothesis.kind == "shifted":
        allowed = max(allowed, min(2.0, 0.02 * current.distance_to(fits[-1])))
    return [fit for fit in fits if fit.metres <= allowed]


def distinct(fits: list[Fit]) -> list[Fit]:
    """One fit for each distinct resulting location."""
    shown: list[Fit] = []
    for fit in fits:
        apart = 2 * CLOSE_METERS if fit.on_vertices else _SAME_PLACE_METERS
        if all(fit.distance_to(other) > apart for other in shown):
            shown.append(fit)
    return shown[:_MOST_SHOWN]


def equivalents(fit: Fit, fits: list[Fit]) -> list[Crs]:
    """The other CRSs that put the data in the same place."""
    others = (other for other in fits if other is not fit and other.hypothesis.kind == "wrong_crs")
    return [own.hypothesis.crs for own in others if fit.distance_to(own) <= _SAME_PLACE_METERS]

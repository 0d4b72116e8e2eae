"""Tests each hypothesis about the coordinates against the reference, and keeps the best."""

from collections.abc import Iterable

import numpy as np

from spatial_health.common.wording import distance
from spatial_health.diagnosis import candidates, hypotheses
from spatial_health.diagnosis.fitting import (
    CLOSE_METERS,
    Fit,
    ReferenceFitter,
    Support,
)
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
    if current.support < Support.INSIDE and current.metres < 1:
        return []
    # Landing inside the reference's bounding box is evidence only if the data was far from it.
    size = 2 * float(np.hypot(*fitter.plane.half_size))
    gross = bool(np.median(fitter.plane.beyond(current.probes)) > size)

    def is_telling(hypothesis: Hypothesis) -> bool:
        if hypothesis.kind == "shifted":  # some shift brings anything into a box
            return False
        if hypothesis.kind != "wrong_crs":  # too few of these for a chance match
            return fitter.share_inside(current.probes) < 0.7
        return gross and candidates.within_area_of_use(hypothesis.crs, subject)

    fits: list[Fit] = []

    def attempt(tried: Iterable[Hypothesis]) -> bool:
        """Add the good fits to `fits`. Return whether one is exact enough to end the search."""
        for hypothesis in tried:
            if fit := fitter.fit(hypothesis, subject, least_inside):
                improves = fit.support < current.support or (
                    fit.support == current.support and 3 * fit.metres < current.metres
                )
                if is_telling(hypothesis) if fit.support == Support.INSIDE else improves:
                    fits.append(fit)
        # Wrong units may also be another CRS, such as the same zone in feet, which is worth naming.
        final = (fit for fit in fits if fit.hypothesis.kind != "wrong_units")
        return any(fit.support < Support.INSIDE and fit.metres <= _EXACT_METERS for fit in final)

    def relabellings(systems: Iterable[Crs]) -> Iterable[Hypothesis]:
        tried = [label, *(fit.hypothesis.crs for fit in fits)]
        fresh = (
            crs for crs in systems if crs.definition and not any(same(crs, old) for old in tried)
        )
        return (hypotheses.relabelled(crs, label) for crs in fresh)

    done = attempt(hypotheses.coordinate_mistakes(label)) or attempt(
        relabellings(dict.fromkeys(others))
    )
    if not done:
        systems = candidates.likely_systems(fitter, subject, "EPSG")
        done = any(attempt([hypothesis]) for hypothesis in relabellings(systems))
    if not done and shift:
        done = attempt([shift])
    if not (done or fits) and gross:
        attempt(relabellings(candidates.likely_systems(fitter, subject, "ESRI")))
        fits[:] = [
            fit for fit in fits if fit.support < Support.INSIDE
        ]  # ESRI codes are too rare to suggest on weak evidence

    support = min((fit.support for fit in fits), default=Support.INSIDE)
    fits = [fit for fit in fits if fit.support == support]
    least = min((fit.metres for fit in fits), default=0)
    allowed = (
        3 * least + _SAME_PLACE_METERS if support == Support.INSIDE else 1.5 * least + _EXACT_METERS
    )
    # Two grids for one datum differ by a metre or two, which a plain shift would always beat.
    if any(fit.hypothesis.kind == "shifted" for fit in fits) and support < Support.INSIDE:
        allowed = max(allowed, min(2.0, 0.02 * current.distance_to(fits[-1])))
    return [fit for fit in fits if fit.metres <= allowed]


def distinct(fits: list[Fit]) -> tuple[list[Fit], bool]:
    """One fit for each distinct resulting location, and whether there are several."""
    shown: list[Fit] = []
    for fit in fits:
        apart = _SAME_PLACE_METERS if fit.support == Support.INSIDE else 2 * CLOSE_METERS
        if all(fit.distance_to(other) > apart for other in shown):
            shown.append(fit)
    return shown[:_MOST_SHOWN], len(shown) > 1


def equivalents(fit: Fit, fits: list[Fit]) -> list[Crs]:
    """The other CRSs that put the data in the same place."""
    systems = (other for other in fits if other is not fit and other.hypothesis.kind == "wrong_crs")
    return [
        other.hypothesis.crs for other in systems if fit.distance_to(other) <= _SAME_PLACE_METERS
    ]


def evidence(fit: Fit, fits: list[Fit], tied: bool) -> str:
    text = "Read that way, " if fit.hypothesis.kind == "wrong_crs" else "With that undone, "
    if fit.support == Support.VERTICES:
        text += f"their vertices lie within {distance(max(fit.metres, 0.01))} of the reference's."
    else:
        text += "they lie inside the reference's box."
    if others := equivalents(fit, fits):
        text += f" {', '.join(crs.label for crs in others[:3])} would fit as well."
    return text + (
        " This ties with another reading: look at the map before you act." if tied else ""
    )

"""The part of `extent` that looks for rows far from all others."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from spatial_health.checks.base import Finding, Mark
from spatial_health.common.wording import distance, plural
from spatial_health.model.report import Measurement

if TYPE_CHECKING:
    from spatial_health.checks.extent import Limits
    from spatial_health.compare.area import Area
    from spatial_health.compare.editions import Editions
    from spatial_health.compare.points import Occupied
    from spatial_health.compare.strays import Strays
    from spatial_health.geo.arrays import Floats
    from spatial_health.geo.rows import Rows

# How far another datum may move a row from where it was compared.
_DATUM_METERS = 250
_REASON = "outside the reference"


def in_snapshot(editions: "Editions", limit: float | None) -> "Strays | None":
    from spatial_health.compare import strays
    from spatial_health.compare.points import Occupied
    from spatial_health.geo.nearby import nearest

    batch, known = (Occupied.of(p, editions.frame) for p in (editions.batch, editions.earlier))
    if not len(known.rows):
        return None
    to_known = nearest(batch.space, known.space)[0] - known.slack
    if limit is not None:
        return strays.find(batch, to_known, limit)
    swapped = strays.swapped(batch, known, to_known, editions.frame)
    return strays.find(batch, to_known, strays.far_for(known), also=swapped)


def in_feed(
    batch: "Occupied", area: "Area", beyond: "Floats", limit: float | None
) -> "Strays | None":
    """Many rows in a new place are no strays: they may be growth."""
    from spatial_health.compare import strays

    far = strays.far_for(batch, area.radius) if limit is None else limit
    return strays.find(batch, beyond, far, only_few=True)


def added_to(
    finding: Finding, found: "Strays | None", limits: "Limits", batch_rows: int
) -> Finding:
    rows, limit = found.rows if found else 0, limits.max_stray_meters
    allowed = int(limits.max_stray_ratio * batch_rows + 1e-9)
    counted = Measurement(
        metric="gis.spatial.stray_count", value=rows, maximum=allowed, additive=True
    )
    if found is None:
        return replace(finding, measurements=[*finding.measurements, counted])
    origin = "from the size of the layer" if limit is None else "set by max_stray_meters"
    says = (
        f"{plural(rows, 'row')} {'lies' if rows == 1 else 'lie'} apart from the rest, up to "
        f"{distance(found.metres)} from any known place, {found.where}"
    )
    says += (
        f" (limit {distance(found.far)}, {origin})"
        if found.metres > found.far
        else ", as if x and y were swapped"
    )
    if finding.waived:  # what only warns must not show as a breach beside this one
        finding = replace(finding, measurements=[], waived=False)
    return replace(
        finding,
        message=f"{finding.message}; {says}" if finding.is_breach else says,
        measurements=[*finding.measurements, counted],
        counts={} if finding.is_breach else {_REASON: rows},
        marker=partial(_mark, found),
    )


def _mark(found: "Strays", rows: "Rows") -> Iterator[Mark]:
    import numpy as np

    from spatial_health.geo import nearby

    for crs, located in rows.located_by_crs().items():
        if crs.definition:
            space = np.nan_to_num(nearby.in_space(crs, rows.centres[located]))
            near = nearby.nearest(space, found.space)[0] <= found.slack + _DATUM_METERS
            yield Mark(located[near], _REASON, misplaced=True)

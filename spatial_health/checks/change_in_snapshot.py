"""The rules of `change` for a full new edition."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from spatial_health.checks.base import Evidence
from spatial_health.checks.extent import Limits as ExtentLimits
from spatial_health.checks.learned import Limit, Rule, at_least_rows, usual_change
from spatial_health.common.wording import figure, percent, plural
from spatial_health.measures.sizes import SIZES
from spatial_health.model.report import RowChanges

if TYPE_CHECKING:
    from spatial_health.compare.editions import Editions


def rules(evidence: Evidence, editions: "Editions") -> tuple[list[Rule], RowChanges]:
    drift = ExtentLimits.model_validate(evidence.thresholds).max_drift_meters
    return [*_of_rows(evidence, editions, drift), *_of_sizes(evidence, editions)], editions.tally(
        drift
    )


def _of_rows(evidence: Evidence, editions: "Editions", drift: float) -> Iterator[Rule]:
    from spatial_health.compare.gaps import missing_region, replaced_region

    usual = partial(usual_change, evidence, "change")
    rows, earlier = editions.batch.features, editions.earlier.features
    about = "" if editions.exact else "about "

    # After a shift, which `extent` reports, every place would look abandoned.
    shifted = editions.shift and editions.shift.metres > drift
    gap = None if shifted or editions.regrouped else missing_region(editions)
    says = ""
    if gap:
        gone, there = round(gap.share * earlier), round(gap.share_there * earlier)
        says = f"{about}{plural(gone, 'feature')} ({percent(gap.share)}) are gone"
        says += f" {gap.where}" if there == gone else f", {there:,} of them {gap.where}"
    yield Rule(
        "region_missing_ratio",
        gap.share if gap else 0,
        usual("region_missing_ratio", default=0.02, least=0.02),
        says,
        "region_missing",
        "Look for a file, a page or a district that is missing from the delivery.",
    )

    lost = 0 if editions.regrouped else max(0, earlier - rows)
    limit = at_least_rows(usual("rows_lost_ratio", default=0.1, least=0.03), earlier, fewest=5)
    if (tolerance := evidence.thresholds.get("count_tolerance")) is not None:
        limit = Limit(tolerance, "set by count_tolerance")
    yield Rule(
        "rows_lost_ratio",
        lost / earlier,
        limit,
        f"the batch has {plural(lost, 'row')} ({percent(lost / earlier)}) fewer",
        "rows_missing",
        "Look for a load that stopped early, or a limit on the rows of a reply.",
    )

    matches, away = editions.matches, editions.out_of_place(drift)
    if editions.by_id:
        away &= matches.metres < float("inf")
        # Each split or merge changes the count, and may leave an id on another part of its shape.
        redivided = abs(rows / earlier - 1) if editions.regrouped else 0
        moved = max(0, matches.share(away) - redivided)
        limit = usual("moved_ratio", default=0.05, least=0.05)
    else:
        # Without ids, a row that left its place has moved only if another came instead.
        moved = 0 if editions.regrouped or shifted else max(0, matches.share(away) - lost / earlier)
        limit = usual("moved_ratio", default=0.5, least=0.25)
    swapped = editions.by_id and editions.places_kept > 1 - moved / 2
    where = editions.where(matches.before.points[away & matches.followed]) if moved else ""
    count = f"{about}{plural(round(moved * earlier), 'feature')} ({percent(moved)})"
    yield Rule(
        "moved_ratio",
        0 if shifted else moved,
        at_least_rows(limit, earlier),
        f"{count} have the geometry of another id, {where}"
        if swapped
        else f"{count} have left their place, {where}",
        "ids_swapped" if swapped else "moved",
        "Look for a join or a sort that parted the ids from their geometries."
        if swapped
        else "Look for a new geocoder, or another source.",
    )

    if not editions.by_id:
        part = None if shifted or editions.regrouped else replaced_region(editions, drift)
        share = max(0, part.share - max(lost / earlier, gap.share if gap else 0)) if part else 0
        count = f"{about}{plural(round(share * earlier), 'feature')} ({percent(share)})"
        yield Rule(
            "region_moved_ratio",
            share,
            usual("region_moved_ratio", default=0.05, least=0.05),
            f"{count} have left their place with all their neighbours, {part and part.where}",
            "moved",
            "Look for a district that was shifted, or that came from another source.",
        )


def _of_sizes(evidence: Evidence, editions: "Editions") -> Iterator[Rule]:
    usual = partial(usual_change, evidence, "change")
    batch, earlier = editions.batch, editions.earlier
    now, then = batch[SIZES], earlier[SIZES]
    plain = ("Point", "LineString", "Polygon")
    if not all(
        name.endswith(plain) and "Curve" not in name for name in {*batch.types, *earlier.types}
    ):
        return  # curves and collections are not measured

    if editions.same_crs and (then.area or then.length):
        what, ratio = (
            ("area", now.area / then.area) if then.area else ("length", now.length / then.length)
        )
        # Fewer rows have less of it, and more rows more. The rules on rows judge that.
        rows = batch.features / earlier.features
        says = f"the total {what} is {percent(ratio)} of what it was"
        yield Rule(
            "size_lost_ratio",
            max(0, 1 - ratio / min(1, rows)),
            usual("size_lost_ratio", default=0.1, least=0.05),
            says,
            "size_changed",
            "Look for geometries that were clipped, or have lost some of their parts.",
        )
        yield Rule(
            "size_growth_factor",
            ratio / max(1, rows),
            Limit(1.5, "the default"),
            says,
            "size_changed",
            "Look for geometries that were buffered, or replaced by their boxes.",
        )
    if editions.same_crs and then.largest_area:
        factor = now.largest_area / then.largest_area
        yield Rule(
            "largest_area_factor",
            factor,
            Limit(10, "the default"),
            f"the largest polygon is {figure(factor)} times as large as the largest was",
            "size_changed",
            "Look for a polygon with a misplaced vertex.",
        )
    if then.vertices > 2 * earlier.features:
        # Splitting rows lowers the vertices of each, and losing rows the total. This lowers both.
        kept = now.vertices / then.vertices * max(1, earlier.features / batch.features)
        yield Rule(
            "detail_lost_ratio",
            max(0, 1 - kept),
            usual("detail_lost_ratio", default=0.4, least=0.3),
            f"the geometries have {percent(kept)} of the vertices that they had",
            "simplified",
            "Look for a simplification, or an export for a smaller scale.",
        )

"""Is a part missing, moved, coarser or of another kind than before? Is a feed's batch unusual?"""

from collections.abc import Iterator, Sequence

from spatial_health.checks import change_in_feed, change_in_snapshot
from spatial_health.checks.base import Check, Evidence, Finding, Thresholds
from spatial_health.checks.learned import Limit, Rule, at_least_rows, finding_of, learned
from spatial_health.common.wording import percent
from spatial_health.geo.crs import horizontal, same
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.places import PLACES
from spatial_health.measures.samples import BY_ID, BY_PLACE
from spatial_health.measures.sizes import SIZES
from spatial_health.model.profile import Profile

_KINDS = {"Point": "points", "String": "lines", "Curve": "lines", "Collection": "collections"}


class Limits(Thresholds):
    max_rows_lost_ratio: float | None = learned("snapshot: share of the rows that may be lost")
    max_region_missing_ratio: float | None = learned(
        "snapshot: share of the rows that may be gone from whole regions"
    )
    max_moved_ratio: float | None = learned("snapshot: share of the rows that may move far")
    max_region_moved_ratio: float | None = learned(
        "snapshot without ids: share of the rows that may move as whole regions"
    )
    max_size_lost_ratio: float | None = learned(
        "snapshot: share of the length or area that may be lost"
    )
    max_size_growth_factor: float | None = learned(
        "snapshot: how many times length or area may grow"
    )
    max_detail_lost_ratio: float | None = learned(
        "snapshot: share of the vertices that may be lost"
    )
    max_largest_area_factor: float | None = learned(
        "snapshot: how many times larger the largest polygon may get"
    )
    max_other_type_ratio: float | None = learned(
        "share of the rows that may be of another kind of geometry"
    )
    max_rounded_ratio: float | None = learned("share of the rows that may be newly rounded")
    max_count_factor: float | None = learned("feed: how many times more or fewer rows than usual")
    max_resent_ratio: float | None = learned(
        "feed: share of the rows that an earlier batch may have had"
    )
    max_silent_ratio: float | None = learned(
        "feed: share of the usual rows whose area may be silent"
    )
    max_displacement_factor: float | None = learned(
        "feed: how many times further from earlier rows than usual"
    )


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    batch, snapshot = evidence.batch, evidence.load == "snapshot"
    if batch.frame is None:
        return Finding.not_evaluated("the batch has no coordinates in a known CRS")
    history = [past for past in evidence.history if SIZES in past.profile]
    earlier = [past.profile for past in history]
    if not snapshot:
        if not earlier:
            return Finding.not_evaluated(
                "the ledger has no earlier batch of this feed to compare with"
            )
        rules, changes = change_in_feed.rules(evidence, history)
        rules = [*_of_geometries(batch, earlier, sampled=True), *rules]
        return finding_of(
            evidence, rules, "the batch is like the feed's earlier ones", changes=changes
        )

    if not (reference := evidence.reference):
        return Finding.not_evaluated("no reference given")
    if not (evidence.editions and SIZES in reference):
        why = "is empty" if not reference.features else "cannot be compared row by row"
        return Finding.not_evaluated(f"the reference {why}")
    rules, changes = change_in_snapshot.rules(evidence, evidence.editions)
    rules = [*_of_geometries(batch, [reference, *earlier], sampled=False), *rules]
    misplaced = any(
        rule.kind in ("region_missing", "moved") and rule.measurement(evidence).breached
        for rule in rules
    )
    summary = "nothing is missing, moved or coarser"
    if changes.unchanged == batch.features == reference.features:
        summary = "no feature was added, removed or moved: is the source still updated?"
    elif evidence.editions.regrouped:
        summary = "the rows are redrawn, with the same total length or area"
    return finding_of(evidence, rules, summary, changes=changes, about_place=misplaced)


def _of_geometries(batch: Profile, earlier: Sequence[Profile], *, sampled: bool) -> Iterator[Rule]:
    """A feed's batches are `sampled` from what is usual, so their shares vary by chance."""
    chance = batch.features**-0.5 if sampled else 0
    origin = "from the earlier batches" if sampled else "the default"

    shares, usual = _shares_by_kind(batch), [_shares_by_kind(profile) for profile in earlier]
    excess, kind = max(
        (share - 1.5 * max(u.get(kind, 0) for u in usual), kind) for kind, share in shares.items()
    )
    excess = max(excess, shares[kind] - max(u.get(kind, 0) for u in usual) - 0.25 - chance, 0)
    yield Rule(
        "other_type_ratio",
        excess,
        at_least_rows(Limit(0.01, origin), batch.features, fewest=min(3, batch.features)),
        f"{percent(shares[kind])} of the features are {kind}, "
        f"against {percent(usual[0].get(kind, 0))} before",
        "geometry_type",
        "Look for an export of centroids or outlines, or of the wrong layer.",
    )

    frame = batch.frame
    if frame and (alike := [p for p in earlier if p.frame and same(p.frame, frame)]):
        from spatial_health.compare.repeats import coarse_shares

        # Grids of about 10 m and coarser: finer rounding moves nothing by more than a few metres.
        degrees = horizontal(frame).is_geographic
        decimals = range(4, -1, -1) if degrees else range(-1, -4, -1)
        now, before = coarse_shares(batch, decimals), [coarse_shares(p, decimals) for p in alike]
        excesses = [share - max(found[i] for found in before) for i, share in enumerate(now)]
        worst = max(
            reversed(range(len(now))),
            key=lambda i: round(excesses[i], 1) if max(excesses) > 0.2 else excesses[i],
        )
        grid = (
            f"{decimals[worst]} decimals" if degrees else f"multiples of {10 ** -decimals[worst]}"
        )
        yield Rule(
            "rounded_ratio",
            max(0.0, float(max(excesses))),
            at_least_rows(Limit(0.05 + chance, origin), batch.features, fewest=5),
            f"{percent(now[worst])} of the features have coordinates rounded to {grid}, "
            f"against {percent(before[0][worst])} before",
            "rounded",
            "Look for an export or a spreadsheet that cut off digits.",
        )


def _shares_by_kind(profile: Profile) -> dict[str, float]:
    """A Multi form is of the same kind as its single one."""
    shares: dict[str, float] = {}
    for name, count in profile.types.items():
        kind = next((kind for end, kind in _KINDS.items() if name.endswith(end)), "polygons")
        shares[kind] = shares.get(kind, 0) + count / sum(profile.types.values())
    return shares


CHECK = Check("change", [COUNTS, PLACES, SIZES, BY_PLACE, BY_ID], Limits, evaluate)

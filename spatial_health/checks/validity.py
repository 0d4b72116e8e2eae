"""The `validity` check: are the geometries valid, and is the file intact?"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from spatial_health.checks.base import Check, Finding, Mark
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.history import released_twice
from spatial_health.checks.limits import SHARE, error_of_share, of_level, released
from spatial_health.checks.tiles import with_offenders
from spatial_health.common.wording import EXAMPLES, limit_percent, percent, plural
from spatial_health.geo.faults import in_words
from spatial_health.geo.rows import Rows
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.model.profile import Profile
from spatial_health.model.report import Measurement, Verdict
from spatial_health.model.tiles import Tile

_RATIO = "gis.spatial.geometry_invalid_ratio"
_NEW, _KNOWN = "new invalid_ratio", "known invalid rows"
"""Ledger keys: the share of newly invalid rows, and the count of accepted invalid rows."""
_CURVES = ("CircularString", "CompoundCurve", "CurvePolygon", "MultiCurve", "MultiSurface")
_SURFACES = ("PolyhedralSurface", "Tin")


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    batch = evidence.batch
    if not (batch.rows or batch.damage):
        return Finding.not_evaluated("the batch has no rows")
    if not (batch.has_geometry or batch.damage):
        return Finding.not_evaluated("the table has no geometry")
    finding = _of_tiles(batch, limits) if batch.tiles else _of_features(evidence, limits)
    # A damaged file may have lost rows, so hold it even if `on_breach` tolerates bad geometries.
    return replace(finding, breached=True, at_least=Verdict.SKIP) if batch.damage else finding


def _of_features(evidence: Evidence, limits: Limits) -> Finding:
    batch, default = evidence.batch, limits.max_invalid_ratio
    rows = batch.features or 1
    known = 0
    limit = default
    if "max_invalid_ratio" not in evidence.thresholds:
        known = _released_rows(evidence)
        limit = max(limit, _limit_from_releases(evidence, rows))
    ratio = batch.bad_rows / rows
    new = (batch.bad_rows - known) / rows
    message = (
        f"{batch.bad_rows:,} of {plural(batch.features, 'feature')} ({percent(ratio, limit)}) "
        f"{'is' if batch.bad_rows == 1 else 'are'} invalid"
    )
    if reasons := sorted(batch.faults, key=lambda reason: (-batch.faults[reason], reason)):
        message += f" ({'most often: ' if reasons[1:] else ''}{in_words(reasons[0])})"
    if known:
        message += f", including {batch.bad_rows - known:,} newly invalid ({percent(new, limit)})"
    message += f"; the limit is {percent(limit)}" + (
        ", from two releases" if (limit > default) else ""
    )
    is_breach = new > limit
    next_step = "Fix the bad rows at their source and reload. The command `repair` can mend many."
    if batch.damage:
        damage = "; ".join(batch.damage[:EXAMPLES])
        message = f"truncated or corrupt: {damage}. Of what was read, {message}"
        next_step = "Fetch the data again, or ask its supplier for a whole copy."
    maximum = limit + known / rows if is_breach else max(limit + known / rows, ratio)
    return Finding(
        message + _special_types(batch),
        [Measurement(metric=_RATIO, value=ratio, maximum=maximum)] if batch.features else [],
        warnings=(
            [f"still invalid, and released earlier: {plural(known, 'row')}"] if known else []
        ),
        # A breach enters the history only if it is released, which accepts all its invalid rows.
        numbers={_NEW: new, _KNOWN: batch.bad_rows if is_breach else known},
        unusual=[_NEW, _KNOWN] if is_breach else [],
        counts=batch.faults,
        offenders=batch.offenders,
        marker=_mark_faults,
        next_step=next_step,
    )


def _limit_from_releases(evidence: Evidence, rows: int) -> float:
    """The limit learned from two or more releases, or else 0. For a feed, the share is a level."""
    history = evidence.seen(_NEW)
    if evidence.load == "incremental" and released_twice(history):
        usual = of_level(history, SHARE, 1, levels=1, noise=error_of_share(rows))
        return max(usual.value if usual else 0, released(history, rows))
    return released(history, rows)


def _released_rows(evidence: Evidence) -> int:
    """Count the snapshot's invalid rows that were released earlier and have not moved since."""
    accepted = evidence.recorded.records[0].numbers.get(_KNOWN) if evidence.recorded.records else 0
    if not (evidence.load == "snapshot" and evidence.recorded.batches and accepted):
        return 0
    if not evidence.reference_batch:  # a configured reference may have only the clean rows
        evidence = evidence.against(evidence.recorded.batches[0].profile)
    if not (changes := evidence.changes):
        return 0
    stayed = ~changes.fresh(changes.moved | (changes.before["invalid", changes.old] == 0))
    count = changes.after.scaled_up(int(changes.after["invalid"][stayed].sum()))
    return int(min(count, accepted, evidence.batch.bad_rows))


def _mark_faults(rows: Rows) -> Iterator[Mark]:
    by_reason = defaultdict(list)
    for index, (reason, _) in rows.faults.items():
        by_reason[reason].append(index)
    return (Mark(np.array(indices), reason) for reason, indices in by_reason.items())


def _of_tiles(batch: Profile, limits: Limits) -> Finding:
    """Judge tiles. Each holds a lot of data, so a single bad tile is a breach."""
    tiles, limit = batch.tiles, limits.max_nodata_ratio
    bad = {tile.name: fault for tile in tiles if (fault := _fault_of(tile, limit))}
    count = min(len(bad) + len(batch.damage), len(tiles))
    details = [f"truncated or corrupt: {damage}" for damage in batch.damage]
    details += [
        f"{name}: {why}" + (f" ({more})" if more else "") for name, (why, more) in bad.items()
    ]
    measurements = [Measurement(metric=_RATIO, value=count / len(tiles), maximum=0)]
    if shares := [tile.nodata_ratio for tile in tiles if tile.nodata_ratio is not None]:
        metric = "gis.spatial.nodata_ratio"
        measurements.append(Measurement(metric=metric, value=max(shares), maximum=limit))
    summary = f"{count:,} of {plural(len(tiles), 'file')} {'is' if count == 1 else 'are'} bad"
    step = "Fetch those files again, or have them produced again."
    found = Finding("; ".join([summary, *details[:EXAMPLES]]), measurements, next_step=step)
    return with_offenders(found, tiles, {name: why for name, (why, _) in bad.items()})


def _fault_of(tile: Tile, max_nodata_ratio: float) -> tuple[str, str] | None:
    """A tile's first fault, and its details."""
    if tile.nodata_ratio == 1:
        return "all nodata", ""
    if (tile.nodata_ratio or 0) > max_nodata_ratio:
        return "too much nodata", f"{tile.nodata_ratio:.1%}, over {limit_percent(max_nodata_ratio)}"
    return next(iter(tile.faults.items()), None)


def _special_types(batch: Profile) -> str:
    remarks = ""
    if curves := sum(batch.types.get(name, 0) for name in _CURVES):
        remarks += f". Curves are present in {plural(curves, 'feature')}, judged as short segments"
    if surfaces := sum(batch.types.get(name, 0) for name in _SURFACES):
        remarks += f". Only the coordinates of {plural(surfaces, '3D surface')} were judged"
    return remarks


CHECK = Check("validity", [COUNTS, FAULTS], Limits, evaluate, needs_geometry=False)

"""The `topology` check: do polygons overlap or leave gaps? Do lines stop short of each other?"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from spatial_health.checks.base import Check, Finding, Mark, count_of
from spatial_health.checks.defaults import Limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.limits import released
from spatial_health.common.wording import area, distance, limit_percent, plural
from spatial_health.geo import geodesy
from spatial_health.geo.rows import Rows
from spatial_health.measures.counts import COUNTS
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs
from spatial_health.model.report import Cause, Measurement
from spatial_health.model.rows import MAX_OFFENDERS, Offender, Row
from spatial_health.topology.faults import Fault

REASONS = {
    "overlap": "overlaps another row",
    "gap": "gap",
    "undershoot": "stops short of another line",
}
# How many of a fault's rows are offenders. The rows around a gap are not at fault.
_TO_BLAME = {"overlap": 2, "gap": 0, "undershoot": 1}
_ADVICE = {
    "overlap": "Look for a row that was redrawn without its neighbours, or an old version that was left in.",
    "gap": "Look for a row that is missing, or one that was redrawn without its neighbours.",
    "undershoot": "Look for lines that were drawn without snapping, or for rounded coordinates.",
}


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    if (study := evidence.topology) is None or not (study.expected or study.compared):
        why = "not asked for" if evidence.batch.rows else "the batch has no rows"
        return Finding.not_evaluated(why)
    faults = sorted(study.faults, key=lambda fault: (-round(fault.size, 3), fault.geometry.bounds))
    counts = Counter(fault.kind for fault in faults)
    kinds = (kind for kind in REASONS if kind in {*study.expected, *study.compared})
    nouns = {kind: ("new " if (kind in study.compared) else "") + kind for kind in kinds}
    largest = {fault.kind: fault for fault in reversed(faults)}
    explained = {
        kind: _explanation(nouns[kind], counts[kind], fault, study.frame)
        for kind, fault in largest.items()
    }
    learned = () if "max_topology_fault_ratio" in evidence.thresholds else study.compared
    numbers: dict[str, float] = {}
    warnings = []
    for kind in (kind for kind in largest if kind in learned):
        # The size counts too, so that released slivers do not excuse a missing district.
        own = {f"new {kind} count": counts[kind], f"new {kind} size": largest[kind].size}
        if all(value <= released(evidence.seen(key)) for key, value in own.items()):
            warnings.append(f"{explained.pop(kind)}, within the limit from two releases")
        else:
            numbers |= own
    faults = [fault for fault in faults if fault.kind in explained]

    limit = limits.max_topology_fault_ratio
    absent = " and ".join(f"no {noun}s" for kind, noun in nouns.items() if not counts[kind])
    message = "; ".join(explained.values()) or absent or "no unusual overlaps or gaps"
    if usual := Counter(fault.kind for fault in study.usual):
        small = " and ".join(plural(count, f"small {kind}") for kind, count in usual.items())
        message += f", apart from {small} of a size and number that are usual here"
    if limit:
        message += f"; the limit is {limit_percent(limit)} of the rows"
    elif study.compared and (not explained or explained.keys() & {*study.compared}):
        message += " (the earlier polygons fit together as a coverage)"

    between = [offence_of(fault, study.frame) for fault in faults]
    ratio = len(faults) / evidence.batch.rows
    measured = Measurement(metric="gis.spatial.topology_fault_ratio", value=ratio, maximum=limit)
    return Finding(
        message,
        [measured, *(count_of(kind, counts[kind], None) for kind in nouns)],
        counts={REASONS[kind]: count for kind, count in counts.items() if kind in explained},
        numbers=numbers,
        unusual=[*numbers],
        warnings=warnings,
        offenders=[fault.offender for fault in between[:MAX_OFFENDERS]],
        between_rows=between,
        marker=partial(_mark, _to_blame(faults)) if faults else None,
        causes=[Cause(kind=k, message=f"{text}. {_ADVICE[k]}") for k, text in explained.items()],
        next_step=next((_ADVICE[kind] for kind in explained), None),
    )


def _explanation(noun: str, count: int, largest: Fault, frame: Crs) -> str:
    spot = geodesy.lon_lat(frame, _spot(largest)) if frame.definition else None
    size = distance(largest.size) if largest.kind == "undershoot" else area(largest.size)
    where = f" at {geodesy.place_name(*spot)}" if spot else ""
    return f"{plural(count, noun)}{', the largest' if count > 1 else ''} of {size}{where}"


def _spot(fault: Fault) -> tuple[float, float]:
    shape = fault.geometry
    x, y = shape.coords[0] if fault.kind == "undershoot" else shape.point_on_surface().coords[0]
    return x, y


def _rows_of(fault: Fault) -> list[tuple[bool, Row]]:
    """A fault's rows as (is from the reference, row). Batch rows lead, except in an undershoot."""
    rows = [(not ours, fault.rows.row(i)) for i, ours in enumerate(fault.rows.in_batch.tolist())]
    return rows if fault.kind == "undershoot" else sorted(rows, key=lambda r: (r[0], r[1].order))


def offence_of(fault: Fault, frame: Crs) -> Offence:
    rows = _rows_of(fault)
    names = [
        ": ".join(filter(None, (row.file, row.id or "?")))
        + (" of the reference" if of_reference else "")
        for of_reference, row in rows
    ]
    offender = Offender(
        **rows[0][1].model_dump(),
        reason=REASONS[fault.kind],
        location=_spot(fault),
        other_id=names[1] if len(names) > 1 else None,
    )
    blamed = rows[: _TO_BLAME[fault.kind]]
    return Offence(
        check=CHECK.name,
        offender=offender,
        crs=frame,
        geometry=fault.geometry,
        size=fault.size,
        to_blame=tuple(row for of_reference, row in blamed if not of_reference),
    )


def _to_blame(faults: Sequence[Fault]) -> dict[str, set[Any]]:
    """Map each reason to its offenders' WKB, which identifies rows even in a view without a key."""
    found: dict[str, set[Any]] = {}
    for fault in faults:
        rows = fault.rows.table[: _TO_BLAME[fault.kind]]
        found.setdefault(REASONS[fault.kind], set()).update(rows["wkb"][rows["in_batch"]])
    return found


def _mark(to_blame: Mapping[str, set[Any]], rows: Rows) -> Iterator[Mark]:
    for reason, geometries in to_blame.items():
        yield Mark(rows.indices[[wkb in geometries for wkb in rows.chunk.wkb]], reason)


CHECK = Check("topology", [COUNTS], Limits, evaluate)

"""Infers whether a dataset is a snapshot or a feed, when the options do not set `load`."""

from collections.abc import Sequence
from dataclasses import replace

from spatial_health.checks import limits, thresholds
from spatial_health.checks.evidence import Doubt, Evidence, Record
from spatial_health.checks.history import RECENT_BATCHES
from spatial_health.common.wording import percent, plural
from spatial_health.compare.constants import ALL_BUT_A_FEW, DISTINCT_FACTOR, MAGNITUDE, MINOR, MOST
from spatial_health.model.profile import Load

MIN_SNAPSHOT_OVERLAP = MINOR
"""Two batches that share less than this fraction of rows are not editions of the same data."""
_RECURRING = 0.3
"""Up to this share of a feed's rows may resemble earlier ones, since addresses and towns recur."""
_MANY = 0.5
_CALLED: dict[Load, str] = {"snapshot": "a snapshot", "incremental": "a batch of a feed"}


def inferred(evidence: Evidence, load: Load | None, *, may_decide: bool) -> Evidence:
    """Set the load type. `evidence` treats the batch as a snapshot, and `load` is from `decided`.

    The first two batches decide the type. After that the history does, so that a broken batch
    cannot change how it is judged.
    """
    reason, doubt = "the accepted batches were", None
    if load is None:
        if not (evidence.pairs_rows and may_decide):
            return evidence
        load, reason, is_clear = _by_rows(evidence)
        if name := next((n for n in evidence.thresholds if _is_only_for_other(n, load)), None):
            reason = f"{reason}, though {name} is set"
            is_clear = False
        if not is_clear:
            doubt = Doubt(
                f"is each batch a full snapshot, or a part of a feed? It is unclear, since {reason}",
                f"Set load to snapshot or incremental. If released, it counts as {_CALLED[load]}.",
                about_load=True,
            )
    evidence = replace(evidence, load_reason=reason, doubt=doubt)
    if load == "snapshot":
        return evidence
    return replace(evidence, load=load, pairs_rows=None, reference_batch=None, steps=1)


def shared_rows(evidence: Evidence) -> float:
    """The rows that a snapshot and its reference have in common, as a share of the smaller one."""
    from spatial_health.compare.overlap import Overlap

    return Overlap.of(evidence.changes).same_places if evidence.changes else 0


def decided(records: Sequence[Record]) -> Load | None:
    """The majority load type of recent batches (a run may set `load`). The oldest breaks a tie."""
    shares = [
        own.numbers[limits.IS_SNAPSHOT] for own in records if limits.IS_SNAPSHOT in own.numbers
    ]
    votes = [share >= MIN_SNAPSHOT_OVERLAP for share in shares[:RECENT_BATCHES]]
    if not votes:
        return None
    return "snapshot" if 2 * sum(votes) + votes[-1] > len(votes) else "incremental"


def _by_rows(evidence: Evidence) -> tuple[Load, str, bool]:
    """Infer the load type from the shared rows. Returns (load, reason, whether it is certain)."""
    from spatial_health.compare.overlap import Overlap

    assert evidence.changes is not None
    assert evidence.reference is not None
    found = Overlap.of(evidence.changes)

    def sharing(share: float, what: str) -> str:
        return f"it shares {percent(round(share, 2))} of its {what} with the earlier batch"

    fewer, more = sorted(counts := (evidence.batch.rows, evidence.reference.rows))
    is_as_large = more <= fewer * DISTINCT_FACTOR
    size = "" if is_as_large else f", and has {plural(counts[0], 'row')} against {counts[1]:,}"
    if found.look_alike < _MANY <= found.same_places:
        is_clear = is_as_large and found.same_places >= MOST
        return "snapshot", sharing(found.same_places, "places") + size, is_clear
    if found.look_alike < ALL_BUT_A_FEW and found.revised > MOST * found.look_alike:
        reason = f"{sharing(found.look_alike, 'rows')}, and those have other values{size}"
        return "incremental", reason, is_as_large
    if found.unedited >= MIN_SNAPSHOT_OVERLAP or found.look_alike >= _RECURRING:
        return "snapshot", sharing(found.look_alike, "rows"), found.look_alike >= _MANY
    # Events vary in number. But a tiny batch may be a snapshot's new rows, sent in place of it.
    return "incremental", sharing(found.look_alike, "rows") + size, more <= fewer * MAGNITUDE


def _is_only_for_other(threshold: str, load: Load) -> bool:
    other = "feed:" if load == "snapshot" else "snapshot:"
    return (thresholds()[threshold].description or "").startswith(other)

"""What the checks share that compare a batch with its reference."""

from spatial_health.checks.base import Evidence, Past
from spatial_health.compare.area import ANCHOR_BATCHES
from spatial_health.geo import geodesy

FIRST_LOAD = "the reference is empty (a first load?), so the batch was not compared with it"
# Reprojecting the same features moves a box's edge by less than this.
_INSIDE_METERS = 5.0


def anchor(evidence: Evidence, check: str) -> Past | None:
    """An older accepted snapshot, against which small steps add up. A released one starts afresh."""
    history, reference = evidence.history[:ANCHOR_BATCHES], evidence.reference
    if evidence.load != "snapshot" or not (history and reference):
        return None
    # A reference that is not the last accepted batch has been changed by other means.
    latest = history[0].profile
    boxes = geodesy.compare(latest, reference)
    if latest.features != reference.features or not boxes or boxes.drift() > _INSIDE_METERS / 10:
        return None
    oldest = next((past for past in history if check in past.breached), history[-1])
    return None if oldest is history[0] else oldest


def incremental_hint(evidence: Evidence) -> str:
    """What to add to a snapshot's breach if it may be an increment under the wrong name."""
    comparison = evidence.reference and geodesy.compare(evidence.batch, evidence.reference)
    if comparison and comparison.reach(margin=0) <= _INSIDE_METERS:
        return ". It lies wholly inside the reference: if every batch is only a part, load is incremental"
    return ""

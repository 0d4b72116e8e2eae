"""What the checks share that compare a batch with its reference."""

from spatial_health.checks.base import Evidence
from spatial_health.geo import geodesy

FIRST_LOAD = "the reference is empty (a first load?), so the batch was not compared with it"
# Reprojecting the same features moves a box's edge by less than this.
_INSIDE_METERS = 5.0


def incremental_hint(evidence: Evidence) -> str:
    """What to add to a snapshot's breach if it may be an increment under the wrong name."""
    comparison = evidence.reference and geodesy.compare(evidence.batch, evidence.reference)
    if comparison and comparison.reach(margin=0) <= _INSIDE_METERS:
        return (
            ". It lies wholly inside the reference: if it is a part of it, set load to incremental"
        )
    return ""

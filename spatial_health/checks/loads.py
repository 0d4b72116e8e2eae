"""Tells a dataset of snapshots from a feed, where the options do not say which it is."""

from dataclasses import replace
from statistics import median

from spatial_health.checks import usual
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import percent

_NEXT_TO_NONE = 0.1


def inferred(evidence: Evidence) -> Evidence:
    """`evidence` is that of a snapshot. A feed's batches share next to none of their rows.

    The history decides, so that a broken batch cannot choose how it is judged. The batch itself
    counts only while the history is empty, or split evenly.
    """
    own = evidence.changes.shared if evidence.changes else None
    shares = [seen.value for seen in evidence.seen(usual.SHARED)[: usual.RECENT_BATCHES]]
    votes = [share < _NEXT_TO_NONE for share in shares]
    if own is not None and 2 * sum(votes) == len(votes):
        shares.append(own)
    if not shares:
        return evidence
    reason = f"successive batches share {percent(round(median(shares), 2))} of their rows"
    evidence = replace(evidence, shared=own, load_reason=reason)
    if median(shares) >= _NEXT_TO_NONE:
        return evidence
    return replace(evidence, load="incremental", changes=None, reference_batch=None, steps=1)

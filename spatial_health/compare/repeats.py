"""How much of a batch is repeated, estimated from its samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spatial_health.compare.points import located
from spatial_health.geo import nearby
from spatial_health.measures.packed import summed, table_of
from spatial_health.measures.samples import BY_ID, BY_PLACE, Sample
from spatial_health.model.profile import Profile

# A row with thousands of copies is in a sample with all of them or with none, which would swing
# the estimate. Such a stack is measured by itself.
_MOST_COPIES = 10


@dataclass(frozen=True)
class Repeats:
    """Shares of the rows."""

    rows: float
    """Copies of another row, alike in geometry and attributes."""
    locations: float
    """Copies of another row's geometry."""
    ids: float | None
    stack: float
    """Those at the most common place, if it has several."""
    stack_at: tuple[float, float] | None
    stack_where: str
    estimated: bool


def _counts(entries: Any, *fields: str) -> Any:
    layout = [(name, entries.dtype[name].str) for name in (*fields, "rows")]
    return summed(table_of(layout, [entries[name] for name, _ in layout]))


def _copies(sample: Sample, *fields: str) -> float:
    counts = _counts(sample.at_rate(sample.rate), *fields)["rows"]
    counts = counts if sample.rate == 1 else np.minimum(counts, _MOST_COPIES)
    return float((counts - 1).sum() / max(counts.sum(), 1))


def of(profile: Profile) -> Repeats:
    by_place, by_id = profile[BY_PLACE], profile[BY_ID]
    stack, spot = 0.0, None
    for sample in (by_place, by_id):
        places = _counts(entries := sample.entries, "crs", "x", "y")
        if len(places) and (top := places[[places["rows"].argmax()]])["rows"][0] > 1:
            # One sample has a place with all its rows. The other has the same share of all places.
            there = entries["hash"][(entries["x"] == top["x"]) & (entries["y"] == top["y"])]
            several = sample is by_id and len(np.unique(there)) > 1
            share = top["rows"][0] / (places["rows"].sum() if several else sample.rows)
            stack, spot = max((stack, spot), (float(share), top), key=lambda found: found[0])

    where, at = "at one place", None
    if spot is not None:
        at = float(spot["x"][0]), float(spot["y"][0])
        if frame := profile.frame:
            space = nearby.in_space(frame, located(profile, spot, frame)[1])
            where = nearby.describe(space) if len(space) and np.isfinite(space).all() else where
    geometry = "crs", "x", "y", "size", "vertices"
    return Repeats(
        rows=_copies(by_place, *geometry, "attributes"),
        locations=_copies(by_place, *geometry),
        ids=_copies(by_id, "hash") if by_id.id_column else None,
        stack=stack,
        stack_at=at,
        stack_where=where,
        estimated=by_place.rate < 1,
    )


def coarse_shares(profile: Profile, decimals: range) -> np.ndarray:
    """For each of `decimals`, the share of rows whose coordinates have no more than that many."""
    entries = profile[BY_ID].entries if len(profile[BY_ID].packed) else profile[BY_PLACE].entries
    places = _counts(entries, "x", "y", "decimals")  # a stack counts once
    return np.array([(places["decimals"] <= most).sum() / max(len(places), 1) for most in decimals])

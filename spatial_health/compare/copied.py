"""Finds columns whose new values are the earlier values of another column."""

from collections import defaultdict

import numpy as np

from spatial_health.common.samples import sample_of
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import CANDIDATES, PURITY
from spatial_health.measures import meaning


def sources_of(changes: Changes, min_rows: float) -> dict[str, list[str]]:
    """Map each column to the earlier columns that had its values, in the rows that changed.

    It tests the columns that changed in over `min_rows` rows. Each earlier column is read once
    for all of them, since a table may have hundreds.
    """
    changed = {
        name: differs
        for name, differs in changes.columns.items()
        if name != changes.after.id_column and np.count_nonzero(differs) > min_rows
    }
    if not changed:
        return {}
    probes = [sample_of(np.flatnonzero(differs), CANDIDATES) for differs in changed.values()]
    columns = [changes.pairs_of[name] for name in changed]
    now = np.concatenate(
        [
            meaning.of(own.new(changes.new[at])).hashes
            for own, at in zip(columns, probes, strict=True)
        ]
    )
    counts = np.array([*map(len, probes)])
    starts = counts.cumsum() - counts
    rows, which = np.unique(changes.old[np.concatenate(probes)], return_inverse=True)
    found = defaultdict(list)
    for other in changes.before.attributes:
        then = meaning.of(changes.before.values(other, rows)).hashes[which]
        equal, filled = (np.add.reduceat(own, starts) / counts for own in (then == now, then > 0))
        for own in (columns[n] for n in np.flatnonzero((equal >= PURITY) & (2 * filled > 1))):
            if other != own.earlier_name:
                found[own.name].append(other)
    return found

"""Classifies the changed rows: moved, swapped, duplicated or lost."""

import numpy as np

from spatial_health.common import sets
from spatial_health.common.samples import sample_of
from spatial_health.compare import strays
from spatial_health.compare.changes import Changes
from spatial_health.compare.constants import DISTINCT_FACTOR, FEW, LARGE, MAGNITUDE, MINOR, MOST
from spatial_health.compare.forms import Values
from spatial_health.editions.shapes import exact_keys
from spatial_health.editions.tolerances import METRES, RELATIVE
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.geo.ground import scale_at
from spatial_health.measures import meaning


def moved_beyond_radius(changes: Changes, pairs: Mask) -> Mask:
    """Mask of the `pairs` that moved beyond their own radius and were not split or merged."""
    away = pairs.copy()
    if away.any():
        redivided = changes.redivided[0][changes.old] | changes.redivided[1][changes.new]
        away &= ~redivided
        away[away] = changes.metres[away] > changes.before.reaches(changes.old[away])
    return away


def past_a_neighbour(changes: Changes, away: Mask) -> Mask:
    """Mask of the `away` pairs that moved further than the distance to their nearest neighbour."""
    far = away.copy()
    places = changes.before.places
    if len(places) > 1:
        far[away] = (
            changes.metres[away] > places.around(places.of_row[changes.old[away]], 1)[0][:, 0]
        )
    return far


def took_another_place(changes: Changes, away: Mask) -> Mask:
    """Mask of the `away` pairs that landed on the old location of a moved or removed row."""
    found = np.zeros_like(away)
    at = np.flatnonzero(away)
    if len(at):
        left = np.concatenate([changes.old[at], changes.removed])
        left = left[changes.before.placed[left]]
        scale = scale_at(changes.after.frame, changes.before.points(left[:1]))
        points = changes.after.points(changes.new[at]), changes.before.points(left)
        slack = 2 * METRES + MINOR * changes.before.reaches(left)
        metres, which = nearby.Tree(points[1] * scale).closest(points[0] * scale, slack.max())
        found[at] = metres <= slack[which]
    return found


def emptied_places(changes: Changes, away: Mask) -> Mask:
    """Mask of the earlier places that lost all their rows, and are no arriving row's nearest."""
    places = changes.before.places
    left = np.concatenate([changes.lost, changes.old[away]])
    emptied = places.with_any(left)
    if emptied.sum() > 2:
        stayed = np.setdiff1d(changes.before.stacked_rows, left, assume_unique=True)
        emptied &= ~places.with_any(stayed)
        came = np.concatenate([changes.added, changes.new[away]])
        emptied[places.nearest(changes.after.points(came[changes.after.placed[came]]))[1]] = False
    return emptied


def count_replacements(changes: Changes) -> int:
    """Count the gained rows that lie among the earlier rows, and so may replace lost ones."""
    came = changes.gained
    if not (len(came) and len(changes.lost)) or len(places := changes.before.sampled_places) < 2:
        return len(came)
    placed = came[changes.after.placed[came]]
    metres, nearest = places.nearest(changes.after.points(placed))
    spacing = places.around(nearest, FEW)[0][:, -1]
    return len(came) - int((metres > DISTINCT_FACTOR * spacing).sum())


def is_workflow_stage(
    changes: Changes, column: str | None, rows: Indices, *, is_rolling: bool
) -> bool:
    """Whether the value that these earlier rows share is a workflow stage, like "completed".

    If so, other rows have since taken that value. A filter or a recoding would leave no row with
    it, and a swap of two labels would change every row that had the other label. Added rows count
    only if `is_rolling` (old rows expire), since an overwritten partition has new rows too.
    """
    pair = next((own for own in changes.pairs_of.values() if own.earlier_name == column), None)
    if not pair:
        return False
    value = meaning.of(pair.old(rows[:1])).hashes
    edited = np.flatnonzero(changes.columns.get(pair.name, ()))
    came = changes.old[edited[meaning.of(pair.new(changes.new[edited])).hashes == value]]
    added = np.count_nonzero(meaning.of(pair.new(changes.added)).hashes == value)
    if len(came) + added * is_rolling < LARGE * len(rows):
        return False
    earlier = meaning.of(pair.old()).hashes
    return bool(len(came) <= MOST * sets.among(earlier, earlier[came]).sum())


def is_rolling_window(changes: Changes) -> bool:
    """Whether rows leave at one end of the file and arrive at the other, as in a rolling window."""
    lost, gained = changes.lost, changes.gained
    if not (len(lost) and len(gained)):
        return False
    ends = np.median(lost) / len(changes.before), np.median(gained) / len(changes.after)
    return bool(abs(ends[0] - ends[1]) > MOST)


def doubles(changes: Changes) -> tuple[Indices, Indices]:
    """Return (added rows that copy a surviving row's geometry, those originals in `before`).

    Only a geometry whose rows have at least doubled counts: a busy address just gains one more.
    """
    after = changes.after
    added = changes.added[np.isin(changes.added, changes.after.stacked_rows)]
    stayed = after.stacked_rows[changes.partners_of(after.stacked_rows) >= 0]
    if not (len(added) and len(stayed)):
        return added[:0], added[:0]
    known, keys = np.split(exact_keys(after, np.concatenate([stayed, added])), [len(stayed)])
    order = np.argsort(known, kind="stable")
    ordered = known[order]
    nearest = np.minimum(ordered.searchsorted(keys), len(stayed) - 1)
    had = np.maximum(ordered.searchsorted(keys, "right") - nearest, 1)
    # Any row stands for its stack. The first ones would all be at the start of a log.
    any_row = nearest + keys.view(np.int64) % had
    originals = changes.partners_of(stayed[order[any_row]])
    found = (ordered[nearest] == keys) & changes.before.placed[originals]
    found &= np.bincount(nearest[found], minlength=len(stayed))[nearest] >= had
    return added[found], originals[found]


def how_renamed(changes: Changes) -> str:
    if not changes.renamed.any():
        return ""
    sides = (changes.before, changes.old), (changes.after, changes.new)
    then, now = (edition.names(sample_of(rows[changes.renamed])) for edition, rows in sides)
    lost_zeros = all(a and b and a == b.zfill(len(a)) for a, b in zip(then, now, strict=True))
    return f" ({'without its leading zeros: ' if lost_zeros else ''}{then[0]} is now {now[0]})"


def jumps(changes: Changes, away: Mask) -> tuple[Mask, Mask, Mask]:
    """Masks of the `away` pairs: (moved to 0, 0; x and y swapped; moved beyond the layer's radius).

    The last mask leaves out corrections (an outlier that joins a cluster) and real relocations (a
    row whose text, such as its address, also changed).
    """
    to_zero, swapped, far = np.zeros_like(away), np.zeros_like(away), np.zeros_like(away)
    if not len(at := np.flatnonzero(away & (changes.metres > strays.outlier_distance(0)))):
        return to_zero, swapped, far
    then = changes.before.as_read.points(changes.old[at])
    now = changes.after.as_read.points(changes.new[at])
    radius = strays.outlier_distance(strays.radius_of(changes.before))
    to_zero[at] = ~now.any(axis=1)
    swapped[at] = np.isclose(then, now[:, ::-1], rtol=RELATIVE).all(axis=1)
    far[at] = (changes.metres[at] > radius) & then.any(axis=1) & ~(to_zero | swapped)[at]
    far[far] = ~_is_reworded(changes, np.flatnonzero(far))
    if len(at := np.flatnonzero(far | swapped)) and len(places := changes.before.places) > 1:
        isolation_then = places.around(places.of_row[changes.old[at]], 1)[0][:, 0]
        isolation_now = places.nearest(changes.after.points(changes.new[at]))[0]
        far[at] &= isolation_now > np.maximum(isolation_then / DISTINCT_FACTOR, METRES)
        swapped[at] &= isolation_now > isolation_then / MAGNITUDE
    return to_zero, swapped, far


def _is_reworded(changes: Changes, pairs: Indices) -> Mask:
    """Mask of the pairs whose text changed in a column that rarely changes, such as an address.

    Only letters are compared, since a column may repeat the coordinates.
    """
    found = np.zeros(len(pairs), dtype=bool)
    for name, pair in changes.pairs_of.items() if len(pairs) else ():
        if name in changes.columns and changes.columns[name].sum() < MINOR * changes.paired:
            sides = Values(pair.old(changes.old[pairs])), Values(pair.new(changes.new[pairs]))
            then, now = (own.texts.str.replace_all(r"\P{L}", "") for own in sides)
            found |= ((then != now) & (now != "")).to_numpy()
    return found

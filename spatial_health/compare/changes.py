"""The table of changes between two editions. Verdicts, offenders, maps and `diff` all read it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from spatial_health.common.caching import cached
from spatial_health.common.names import same_columns
from spatial_health.compare import redivision
from spatial_health.compare.edition import Edition, comparable_values, vectors
from spatial_health.compare.match import Match
from spatial_health.geo.arrays import Floats, Indices, Mask
from spatial_health.geo.crs import same
from spatial_health.measures import summary_table
from spatial_health.measures.summaries import SUMMARIES
from spatial_health.model.profile import Profile
from spatial_health.model.report import RowChanges

if TYPE_CHECKING:
    from spatial_health.compare.shift import Shift

SAME_METERS = 0.02
# The centre of a box moves by up to this share of its reach when its feature is transformed.
# That is allowed only where the vertices could not be.
_TRANSFORMED = 0.2
_SHAPE = "dimension", "size", "reach", "vertices", "parts", "direction", "height"


class Changes:
    """`partners` has, for each earlier row, the index of the later one, or -1. `removed` are
    indices in `before`, and `added` in `after`.

    Most pairs are identical, and are only counted. `old` and `new` are the indices of the rows in
    the other pairs, and the masks here have one value for each of those.
    """

    def __init__(self, batch: Profile, earlier: Profile) -> None:
        rate = min(batch[SUMMARIES].rate, earlier[SUMMARIES].rate)
        frame, measured = batch.frame or earlier.frame, batch[SUMMARIES].columns.column_names
        is_framed = earlier.frame and summary_table.framed_names(earlier.frame)[0] in measured
        self.after = after = (
            Edition(batch, frame, rate, earlier.frame)
            if is_framed
            else Edition.of(batch, frame, rate)
        )
        self.before = before = Edition.of(earlier, after.frame, rate)
        self.same_crs = not (earlier.frame and batch.frame) or same(earlier.frame, batch.frame)
        slack: Any = SAME_METERS
        if not self.same_crs:  # curves and collections have no vertices to transform
            is_rough = (before["vertices"] == 0) | (not is_framed)
            slack += _TRANSFORMED * before.reaches(np.arange(len(before))) * is_rough
        self.slack = np.broadcast_to(slack, len(before))
        names = same_columns(before.columns, after.columns)
        self.shared_columns = {then: now for then, now in names.items() if now}
        """By its earlier name, each column's name in the batch."""
        self._values = comparable_values(before, after)
        match = Match(before, after, self._values, self.slack)
        vars(before).pop("by_id", None)  # it is large, and only pairing needs it
        self.partners, paired = match.partners, match.partners >= 0
        self.paired = int(np.count_nonzero(paired))
        self.old = np.flatnonzero(paired & self._may_differ(match))
        self.new, self.by_id = match.partners[self.old], match.by_id[self.old]
        self.removed, self.added = np.flatnonzero(~paired), np.flatnonzero(~match.taken)
        paired[self.old], match.taken[self.new] = False, False
        self.identical = paired, match.taken
        """Masks of the earlier and of the later rows that are in identical pairs."""

    def _may_differ(self, match: Match) -> Mask:
        """For each earlier row, whether any bit of its summary differs from that of its partner."""
        before, after = self.before, self.after
        same_id = (
            self.shared_columns.get(before.id_column or "", before.id_column) == after.id_column
        )
        if not (self._values and same_id and len(after)):
            return np.ones(len(before), dtype=bool)
        differs = ~match.by_id if after.id_column else np.zeros(len(before), dtype=bool)
        facts = [(before[fact], after[fact]) for fact in _SHAPE]
        for then, now in (*zip(before.xy, after.xy, strict=True), self._values, *facts):
            bits = f"u{then.itemsize}"
            differs |= then.view(bits) != now.view(bits).take(match.partners)
        return differs

    @classmethod
    def between(cls, batch: Profile, earlier: Profile) -> "Changes | None":
        """None if they cannot be compared row by row."""
        plain_tables = not (batch.has_geometry or earlier.has_geometry)
        if not (plain_tables or (batch.frame and earlier.frame)):
            return None
        if bool(earlier.tiles) != bool(batch.tiles):
            return None
        ours, theirs = batch[SUMMARIES], earlier[SUMMARIES]
        if min(ours.rate, theirs.rate) < 1 and not (ours.id_column and theirs.id_column):
            # Samples are of the same rows only if they were drawn in the same way.
            one_crs = batch.frame and earlier.frame and same(batch.frame, earlier.frame)
            if ours.id_column or theirs.id_column or not one_crs:
                return None
        return cls(batch, earlier)

    @property
    def exact(self) -> bool:
        return self.after.rate == 1

    @property
    def all_pairs(self) -> tuple[Indices, Indices]:
        """Like `old` and `new`, with the identical ones."""
        old = np.flatnonzero(self.partners >= 0)
        return old, self.partners[old]

    def fresh(self, pairs: Mask | bool) -> Mask:
        """A mask of the later rows that were added, or are in these pairs."""
        found: Mask = ~self.identical[1]
        found[self.new] = pairs
        return found

    def of_pairs(self, fact: str) -> tuple[Any, Any]:
        return self.before[fact].take(self.old), self.after[fact].take(self.new)

    @cached
    def vectors(self) -> Floats:
        """In metres. NaN where a row has lost or gained its place."""
        ends = self.before.points(self.old), self.after.points(self.new)
        found = np.zeros((len(self.old), 2))
        at = np.flatnonzero((ends[0][:, 0] != ends[1][:, 0]) | (ends[0][:, 1] != ends[1][:, 1]))
        then, now = ends[0][at], ends[1][at]
        moves = vectors(self.after.frame, then, now)
        nowhere = np.isnan(then[:, 0]) & np.isnan(now[:, 0])
        stayed = nowhere | (np.hypot(*moves.T) <= self.slack[self.old[at]])
        found[at[~stayed]] = moves[~stayed]
        return found

    @cached
    def metres(self) -> Floats:
        found, (east, north) = np.zeros(len(self.old)), self.vectors.T
        at = np.flatnonzero((east != 0) | (north != 0))
        found[at] = np.hypot(east[at], north[at])
        return found

    @cached
    def turns(self) -> Floats:
        """By which share of a circle a line's direction has changed: 0.5 if it was reversed."""
        (then, now), found = self.of_pairs("direction"), np.zeros(len(self.old))
        at = np.flatnonzero((then != now) & (then > 0) & (now > 0))
        turns = np.abs(now[at].astype(int) - then[at]) / 255
        found[at] = np.minimum(turns, 1 - turns)
        return found

    @cached
    def reshaped(self) -> Mask:
        found = self.turns > (0.01 if self.same_crs else 0.25)
        for fact in ("dimension", "vertices", "parts"):
            found |= np.not_equal(*self.of_pairs(fact))
        then, now = self.of_pairs("height")
        at = np.flatnonzero(~(np.isnan(then) & np.isnan(now)))
        found[at] |= ~np.isclose(then[at], now[at], rtol=1e-6, atol=SAME_METERS)
        sizes, reaches = self.of_pairs("size"), self.of_pairs("reach")
        if self.same_crs and len(
            at := np.flatnonzero(np.not_equal(*sizes) | np.not_equal(*reaches))
        ):
            before, old = self.before, self.old[at]
            # What moving the outline by the slack would do, as a share of the row's reach.
            with np.errstate(all="ignore"):
                share = SAME_METERS / before.reaches(old) + 1e-6
                found[at] |= np.abs(reaches[1][at] - reaches[0][at]) > share * reaches[0][at]
                whole = 2 * reaches[0][at] ** before["dimension"][old]
                found[at] |= (
                    np.abs(sizes[1][at] - sizes[0][at]) > share * whole + 1e-6 * sizes[0][at]
                )
        return np.asarray(found)

    @cached
    def moved(self) -> Mask:
        """Its geometry has another place or shape."""
        return np.asarray((self.metres != 0) | self.reshaped)

    def had(self, column: str, hashes: Any, pairs: Any = slice(None)) -> Mask:
        """Whether the earlier rows of these pairs had the values with these hashes in `column`."""
        before, old, new = self.before, self.old[pairs], self.new[pairs]
        then = before.hashes(column)[old]
        if then.dtype != np.uint8:
            return np.asarray(then == hashes)
        salts = summary_table.salted(before["values"][old], before["x"][old])
        found = then == summary_table.shortened(hashes, salts)
        if self._values and column != self.before.id_column:
            # A byte fits by chance now and then. Where no other column differs, the sums tell.
            halves = self._values[1][new].view(np.uint32) - self._values[0][old].view(np.uint32)
            plain, weighted = halves.reshape(-1, 2).T
            at = np.flatnonzero(
                found & (plain != 0) & (plain * summary_table.weight(column) == weighted)
            )
            now = self.after.hashes(self.shared_columns[column])[new]
            terms = (summary_table.term(column, own[at]) for own in (now, hashes))
            found[at] = np.subtract(*terms) == plain[at]
        return np.asarray(found)

    @cached
    def _other_values(self) -> Mask:
        if not self._values:
            return np.zeros(len(self.old), dtype=bool)
        return np.asarray(self._values[0][self.old] != self._values[1][self.new])

    @cached
    def columns(self) -> dict[str, Mask]:
        """By the name of each column that differs in any pair, in which it does."""
        found, before, after = {}, self.before, self.after
        # Where the hash of all values is the same, no column differs.
        pairs = np.flatnonzero(self._other_values) if self._values else slice(None)
        for then, now in self.shared_columns.items():
            is_id = then == before.id_column
            if not (is_id and now == after.id_column):
                some, found[now] = slice(None) if is_id else pairs, np.zeros(len(self.old), bool)
                found[now][some] = ~self.had(then, after.hashes(now)[self.new[some]], some)
        if after.id_column and before.id_column:
            differs = found[after.id_column] = ~self.by_id
            differs[differs] = (
                before.id_keys[self.old[differs]] | after.id_keys[self.new[differs]]
            ) > 0
        order = [*self.shared_columns.values(), after.id_column]
        found = {name: found[name] for name in order if name in found}
        return {name: differs for name, differs in found.items() if differs.any()}

    @property
    def renamed(self) -> Mask:
        """Its id has changed."""
        return self.columns.get(self.after.id_column or "", np.zeros(len(self.old), dtype=bool))

    @cached
    def edited(self) -> Mask:
        """Its values differ. The hash of them all shows what the byte of one column may miss."""
        found = self._other_values.copy()
        for differs in self.columns.values():
            found |= differs
        return found

    @cached
    def counts(self) -> RowChanges:
        count, rows = self.after.in_all, self.after.profile.rows
        added, moved = count(len(self.added)), count(self.moved.sum())
        edited = count((self.edited & ~self.moved).sum())
        return RowChanges(
            added=added,
            removed=count(len(self.removed)),
            moved=moved,
            edited=edited,
            unchanged=max(0, rows - added - moved - edited),
            estimated=not self.exact,
            columns={name: count(differs.sum()) for name, differs in self.columns.items()},
        )

    @cached
    def shift(self) -> "Shift | None":
        from spatial_health.compare import shift

        return shift.find(self)

    @cached
    def redivided(self) -> tuple[Mask, Mask]:
        """Masks of the earlier and of the later rows that were only split, merged or redrawn."""
        return redivision.find(self)

    @property
    def lost(self) -> Any:
        """The removed rows whose length or area no row there has taken over."""
        return self.removed[~self.redivided[0][self.removed]]

    @property
    def gained(self) -> Any:
        """The added rows that are no parts of earlier ones."""
        return self.added[~self.redivided[1][self.added]]

    @property
    def turnover(self) -> float:
        """The share of the rows that were replaced by others."""
        return min(len(self.lost), len(self.gained)) / min(len(self.before), len(self.after))

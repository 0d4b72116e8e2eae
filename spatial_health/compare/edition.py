"""The row summaries of one batch as arrays, placed in the CRS in which it is compared."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import hashing
from spatial_health.common.caching import cached
from spatial_health.common.grouping import in_order, sharing
from spatial_health.common.names import same_columns
from spatial_health.compare.neighbours import DistinctPlaces
from spatial_health.geo import geodesy, nearby
from spatial_health.geo.arrays import Floats, Indices, Mask, Points
from spatial_health.geo.ground import scale_at
from spatial_health.measures import summary_table
from spatial_health.measures.distinct import Values
from spatial_health.measures.summaries import SUMMARIES
from spatial_health.measures.summary_table import COLUMN, crs_number, framed_names
from spatial_health.model.places import LARGEST_CENTRE, NO_CRS, Crs
from spatial_health.model.profile import Profile
from spatial_health.model.rows import Offender, position_label

_AT_ONCE = 1 << 15
_in_use: "WeakValueDictionary[object, Edition]" = WeakValueDictionary()


class Edition:
    """`edition["size"]` is that column of `summary_table`, as a numpy array."""

    def __init__(
        self,
        profile: Profile,
        frame: Crs | None = None,
        rate: float = 1,
        boxed_in: Crs | None = None,
    ) -> None:
        """`boxed_in` is the CRS whose boxes give the centres, where they were measured in it."""
        self._boxed_in = boxed_in
        self._summaries = summaries = profile[SUMMARIES]
        self.profile, self.id_column = profile, summaries.id_column
        self.frame = frame or profile.frame or next((g.crs for g in profile.groups), NO_CRS)
        self.rate = min(rate, summaries.rate)
        self._arrays: dict[str, Any] = {}

    @classmethod
    def of(cls, profile: Profile, frame: Crs | None = None, rate: float = 1) -> "Edition":
        """The one that is in use already, if any, with all that has been worked out for it."""
        new = cls(profile, frame, rate)
        return _in_use.setdefault((id(profile), new.frame, new.rate), new)

    def prepare(self) -> None:
        """Work out what comparing a snapshot with this edition will need."""
        if self.id_column:
            _ = self.repeats_id
        if self.profile.has_geometry:
            _ = self.places.tree, self.crowded

    @cached
    def places(self) -> DistinctPlaces:
        return DistinctPlaces(self.frame, self.xy, self.place_keys)

    @cached
    def _drawn(self) -> Mask | None:
        """Which of the summaries it has, if not all."""
        if self.rate == self._summaries.rate:
            return None
        return summary_table.drawn(self._summaries.columns, self.rate, keyed=bool(self.id_column))

    @property
    def table(self) -> Any:
        table = self._summaries.table
        return table if self._drawn is None else table.filter(self._drawn)

    def column(self, name: str) -> Any:
        """As Arrow has it. It is not kept."""
        whole = self._summaries.columns[name]
        return whole if self._drawn is None else whole.filter(self._drawn)

    def __len__(self) -> int:
        return len(self["x"])

    def __getitem__(self, name: str) -> Any:
        if name not in self._arrays:
            own = self.column(name).to_numpy()
            bits = own.view(f"u{own.itemsize}")
            # Most layers have one CRS, one dimension and no heights, which then take no room.
            is_constant = len(own) and bits[0] == bits[-1] and (bits == bits[0]).all()
            self._arrays[name] = np.broadcast_to(own[:1].copy(), len(own)) if is_constant else own
        return self._arrays[name]

    @property
    def columns(self) -> list[str]:
        names = self._summaries.columns.column_names
        return [name.removeprefix(COLUMN) for name in names if name.startswith(COLUMN)]

    def hashes(self, column: str) -> Any:
        return self[COLUMN + column]

    def values(self, column: str, rows: Indices | slice = slice(None)) -> Values:
        """Only a batch that has just been read has them."""
        return Values.look_up(self._summaries.distinct(column), self.hashes(column)[rows])

    def nearest_rows(self, rows: Indices) -> Indices:
        """For each of these placed rows, the nearest other one of them."""
        points = self.points(rows) * scale_at(self.frame, self.points(rows[:1]))
        first, second = nearby.tree_of(points).query(points, k=2)[1].T
        return np.asarray(rows[np.where(first == np.arange(len(rows)), second, first)])

    def in_all(self, rows: float) -> int:
        """How many rows of the batch these stand for."""
        return round(rows / self.rate)

    def _in_crs(self, crs: Crs, rows: Any = slice(None)) -> Mask:
        return np.asarray(self["crs"][rows] == crs_number(crs))

    @cached
    def xy(self) -> tuple[Floats, Floats]:
        """The centres in `frame`. NaN for a row that has no place in it."""
        x, y = self["x"], self["y"]
        for group in self.profile.groups:
            if group.crs != self.frame and self.frame.definition:
                rows, x, y = self._in_crs(group.crs), x.copy(), y.copy()
                moved = nearby.converted(np.column_stack([x[rows], y[rows]]), group.crs, self.frame)
                moved[~(np.abs(moved) < LARGEST_CENTRE).all(axis=1)] = np.nan
                x[rows], y[rows] = moved.T
        if self._boxed_in:
            centres = np.column_stack([*map(self.__getitem__, framed_names(self._boxed_in))])
            centres = nearby.converted(centres, self._boxed_in, self.frame)
            known = (np.abs(centres) < LARGEST_CENTRE).all(axis=1)
            x, y = np.where(known, centres.T, [x, y])
        return x, y

    def points(self, rows: Any = slice(None)) -> Points:
        """`xy` of some rows, side by side."""
        return np.stack([axis[rows] for axis in self.xy], axis=-1)

    @cached
    def placed(self) -> Mask:
        return np.asarray(~np.isnan(self.xy[0]))

    def _metres_per_unit(self, rows: Indices) -> Floats:
        """Of each row's own CRS, as a mean of both axes. 1 for a point, which has no size."""
        found = np.ones(len(rows))
        for crs in (group.crs for group in self.profile.groups):
            at = np.flatnonzero(self._in_crs(crs, rows) & (self["reach"][rows] > 0))
            centres = np.column_stack([self[axis][rows[at]] for axis in "xy"])
            found[at] = scale_at(crs, centres).prod(axis=1)
        return np.sqrt(found)

    def reaches(self, rows: Indices) -> Floats:
        """The rough radius of each of these rows, in metres."""
        return np.asarray(self["reach"][rows] * self._metres_per_unit(rows))

    def sizes(self, rows: Indices) -> Floats:
        """Lengths and areas, in metres and square metres."""
        return np.asarray(
            self["size"][rows] * self._metres_per_unit(rows) ** self["dimension"][rows]
        )

    @cached
    def place_keys(self) -> Any:
        """Equal for rows that have the very same centre."""
        x, y = self.xy if self.placed.all() else np.nan_to_num(self.xy, nan=np.inf)
        return hashing.mixed(hashing.mixed(x) + y.view(np.uint64))

    def shape_keys(self, rows: Any = slice(None)) -> Any:
        """Equal for rows of the very same shape, wherever they lie."""
        keys = self["vertices"][rows].astype(np.uint64)
        keys <<= np.uint64(32)
        keys += self["size"][rows].view(np.uint32)
        keys = hashing.mixed(keys)
        keys += self["direction"][rows]
        return keys

    @cached
    def crowded(self) -> Indices:
        """The rows whose centre is also that of another."""
        if "places" in vars(self) and len(self.places) == np.count_nonzero(self.placed):
            return np.zeros(0, dtype=np.intp)
        rows = sharing(self.place_keys)
        return np.asarray(rows[self.placed[rows]])

    def alone(self, rows: Indices) -> Mask:
        """Which of these share their centre, or their lack of one, with no other row."""
        lone_unplaced = len(self) - np.count_nonzero(self.placed) == 1
        return np.asarray(~np.isin(rows, self.crowded) & (self.placed[rows] | lone_unplaced))

    def geometry_keys(self, rows: Indices) -> Any:
        return self.place_keys[rows] + self.shape_keys(rows)

    @cached
    def id_keys(self) -> Any:
        """A hash of each row's id, and 0 for a row that has none."""
        ids, keys = self.column("id"), np.empty(len(self), dtype=np.uint64)
        for start in range(0, len(keys), _AT_ONCE):
            some = ids.slice(start, _AT_ONCE).combine_chunks()
            keys[start : start + _AT_ONCE] = hashing.of_texts(some, wide=True) * hashing.valid(some)
        return keys

    @cached
    def repeats_id(self) -> Mask:
        order, keys = self.by_id
        found = np.zeros(len(self), dtype=bool)
        found[order[1:][keys[1:] == keys[:-1]]] = True
        return found

    @cached
    def by_id(self) -> tuple[Indices, Any]:
        """The rows that have an id in the order of `id_keys`, and those keys."""
        order, keys = in_order(self.id_keys)
        blank = int(keys.searchsorted(np.uint64(1)))
        return order[blank:], keys[blank:]

    def in_space(self, rows: Indices) -> Floats:
        """x, y, z in metres for those of these rows that have a place on Earth."""
        space = nearby.in_space(self.frame, self.points(rows))
        return space[np.isfinite(space).all(axis=1)]

    def where(self, rows: Indices) -> str:
        on_earth = self.frame.definition and len(space := self.in_space(rows))
        return nearby.describe(space) if on_earth else "at no known place"

    def names(self, rows: Indices) -> list[str | None]:
        """The ids of these rows, as reports show them."""
        pairs = zip(self.column("id").take(rows).to_pylist(), self["position"][rows], strict=True)
        return [name or (position_label(at) if at >= 0 else None) for name, at in pairs]

    def first(self, rows: Indices, most: int) -> Indices:
        """The first `most` rows: in a file's order, or by id for a table, whose order may change."""
        if (self["position"][rows] >= 0).all():
            return rows[:most]
        ids = self.column("id").take(rows)
        keys = pa.table({"length": pc.binary_length(ids), "id": ids})
        order = pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")])
        return np.asarray(rows[order[:most].to_numpy()])

    def offenders(self, rows: Indices, reason: str) -> Iterator[Offender]:
        files, positions = (
            self.column("file").take(rows).to_pylist(),
            self["position"][rows].tolist(),
        )
        for name, file, position, (x, y) in zip(
            self.names(rows), files, positions, self.points(rows).tolist(), strict=True
        ):
            location = None if np.isnan(x) else (x, y)
            yield Offender(
                id=name, file=file, position=max(position, 0), reason=reason, location=location
            )


def comparable_values(before: Edition, after: Edition) -> tuple[Any, Any] | None:
    """For each, a hash of each row's values in the columns that both have, apart from the id."""
    then, now = ([name for name in e.columns if name != e.id_column] for e in (before, after))
    shared = {name: own for name, own in same_columns(then, after.columns).items() if own}
    theirs, ours = before["values"], after["values"]
    if len(shared) < len(then):
        if before.hashes(then[0]).dtype == np.uint8:
            return None  # the ledger has only a byte of each
        theirs = summary_table.row_hashes({n: before.hashes(n) for n in shared}, len(before))
    if list(shared) != now:
        if now and after.hashes(now[0]).dtype == np.uint8:
            return None
        hashes = {name: after.hashes(own) for name, own in shared.items()}
        ours = summary_table.row_hashes(hashes, len(after))
    return theirs, ours


def vectors(crs: Crs, start: Points, end: Points) -> Points:
    """In metres along x and y, the short way round the world."""
    steps = end - start
    if crs.definition and (period := geodesy.period_of(crs)):
        steps[:, 0] -= period * np.round(steps[:, 0] / period)
    moving = np.flatnonzero((steps[:, 0] != 0) | (steps[:, 1] != 0))
    steps[moving] *= scale_at(crs, start[moving])
    return steps

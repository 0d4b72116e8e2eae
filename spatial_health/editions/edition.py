"""`Edition`: one layer's ids, values and shapes, and each shape's facts (see `facts.py`)."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spatial_health.common import hashing, sets
from spatial_health.common.caching import cached
from spatial_health.common.names import find_column
from spatial_health.common.parallel import in_slices, on_all_cores
from spatial_health.common.samples import sample_of
from spatial_health.editions import facts, sampling
from spatial_health.editions.arrays import COLUMN, Arrays
from spatial_health.editions.places import DistinctPlaces
from spatial_health.geo import antimeridian, geodesy, nearby
from spatial_health.geo.arrays import Floats, Indices, Mask, Objects, Points, centres_of
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import in_frame
from spatial_health.geo.ground import scale_at
from spatial_health.geo.quick_validity import Proved
from spatial_health.geo.rows import assess
from spatial_health.measures import meaning
from spatial_health.model.errors import ConfigError, suggest
from spatial_health.model.places import Crs
from spatial_health.model.rows import Row, position_label

_SOME_PLACES = 65_536


class Edition(Arrays):
    """A layer's arrays, plus what is derived from them, such as centres, sizes and geometries.

    A row's *place* is the centre of its bounding box. Samples and reprojections are lazy views.
    """

    @cached
    def _views(self) -> "dict[object, Edition]":
        return {}

    def prepare(self) -> None:
        """Build the indexes that are needed to compare a snapshot with this edition."""
        _ = self.stacked_rows, len(self) > _SOME_PLACES and self.sampled_places.tree

    def _with(self, load: Callable[[str], Any], shapes: Any = None, **changes: Any) -> "Edition":
        description = self.description.model_copy(update=changes)
        return Edition(description, self.schema, load, shapes or self.shapes)

    def take(self, rows: Indices, **changes: Any) -> "Edition":
        return self._with(
            lambda name: self.array(name, rows),
            lambda some: self.shapes(rows[some]),
            rows=len(rows),
            **changes,
        )

    def keyed_by(self, column: str) -> "Edition":
        if not (own := find_column(column, self.schema.names)):
            raise ConfigError(
                f"the edition has no column {column!r}; {suggest(column, self.schema.names)}"
            )
        return self._with(
            lambda name: self.array(COLUMN + own if name == "id" else name), id_column=own
        )

    def downsampled(self, rate: float) -> "Edition":
        """A hash-based sample at `rate`, so that every edition picks the same ids or places."""
        if rate >= self.rate:
            return self
        if rate not in self._views:
            ids = self.array("id") if self.id_column else None
            rows = np.flatnonzero(sampling.is_sampled(ids, self.points(), rate))
            self._views[rate] = self.take(rows, rate=rate)
        return self._views[rate]

    def in_crs(self, frame: Crs) -> "Edition":
        """A view with the facts reprojected to `frame`. Rows that fail to project get NaN boxes."""
        others = [n for n, crs in enumerate(self.description.systems) if not in_frame(crs, frame)]
        if not (others and frame.definition):
            return self.joined_up if self.description.spherical else self
        if "as read" in self._views:
            return self if frame == self.frame else self.as_read.in_crs(frame)
        if frame not in self._views:
            rows = np.flatnonzero(np.isin(self["system"], others) & (self["code"] > 0))
            if not len(rows) and in_frame(self.frame, frame):
                return self

            def measured(some: Indices) -> dict[str, Any]:
                shapes = self.geometries(some, frame)
                return facts.that_depend_on_the_crs(shapes, self.dimensions[some])

            parts = [*on_all_cores(measured, (rows[some] for some in in_slices(len(rows))))]
            found = {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}
            self._views[frame] = view = self._with_facts(rows, found, frame=frame)
            view._views["as read"] = self.as_read
        return self._views[frame]

    @property
    def joined_up(self) -> "Edition":
        """A view whose facts take each edge the short way round, as a `geography` does."""
        if "joined up" not in self._views:
            is_wide = (self["xmax"] - self["xmin"] > 180) & (self.dimensions > 0)
            if not (is_wide.any() and geodesy.period_of(self.frame) == 360):
                return self
            rows = np.flatnonzero(is_wide & self.description.has_shapes)
            shapes = antimeridian.joined_up(self.geometries(rows), 360)
            found = facts.that_depend_on_the_crs(shapes, self.dimensions[rows])
            self._views["joined up"] = view = self._with_facts(rows, found)
            view._views.update({"joined up": view, "as read": self.as_read})
        return self._views["joined up"]

    def _with_facts(self, rows: Indices, found: dict[str, Any], **changes: Any) -> "Edition":
        def load(name: str) -> Any:
            if name not in found:
                return self.array(name)
            own = self[name].copy()
            own[rows] = found[name]
            return pa.array(own)

        return self._with(load, **changes)

    @property
    def as_read(self) -> "Edition":
        """The edition before any reprojection, with each row in its own CRS."""
        return self._views.get("as read", self)

    def chunks(self, rows: Indices, *, attributes: bool = False) -> Iterator[tuple[Indices, Chunk]]:
        """Stream these rows as a source would, yielding (indices into `rows`, chunk)."""
        own = self.description
        systems = self["system", rows]
        for number, crs in enumerate(own.systems):
            at = np.flatnonzero(systems == number)
            for some in (at[part] for part in in_slices(len(at)) if len(at)):
                chunk = Chunk(
                    shapes=self.shapes(rows[some]),
                    row=lambda _: Row(id=None),
                    crs=crs,
                    spherical=own.spherical,
                    epoch=own.epoch,
                    has_geometry=own.has_geometry,
                )
                if attributes and self.schema.names:
                    values = [self.array(COLUMN + n, rows[some]) for n in self.schema.names]
                    chunk = replace(chunk, attributes=pa.record_batch(values, schema=self.schema))
                yield some, chunk

    def proved(self, rows: Indices, is_valid: Mask) -> Proved:
        """The stored facts of these rows, so that the valid ones are not validated again."""
        return Proved(
            codes=self["code", rows] * is_valid.astype(np.intp),
            bounds=np.array([self[side, rows] for side in facts.BOX]).T,
            vertices=self["vertices", rows].astype(np.intp),
            sizes=self["size", rows],
        )

    def geometries(self, rows: Indices, frame: Crs | None = None) -> Objects:
        """Shapely geometries in `frame` or the edition's CRS. None for a row with no location."""
        found = np.full(len(rows), None, dtype=object)
        frame = frame or self.frame
        if not self.description.has_shapes:  # use the centre points instead
            found = shapely.points(self.as_read.points(rows))
            for number, crs in enumerate(self.description.systems):
                at = self["system", rows] == number
                found[at] = _in_frame(found[at], crs, frame)
            return np.where(np.isnan(shapely.get_x(found)), np.array(None), found)
        for at, chunk in self.chunks(rows):
            parsed = assess(chunk, self.proved(rows[at], self["reusable", rows[at]] > 0))
            for crs, own in parsed.located_by_crs().items():
                found[at[own]] = _in_frame(parsed.geometries_at(own), crs, frame)
        return found

    @cached
    def _own_points(self) -> Points:
        """The centres of the own rows: those that are not inherited from an earlier edition."""
        sides = (self[side, self.origin.own] if self.origin else self[side] for side in facts.BOX)
        return np.stack(centres_of(*sides), axis=-1)

    def points(self, rows: Indices | None = None) -> Points:
        """The centres of the bounding boxes, as an (n, 2) array. NaN for a row with no location."""
        if origin := self.origin:
            return np.asarray(origin.numbers(origin.base.points, self._own_points, rows))
        return self._own_points.copy() if rows is None else self._own_points.take(rows, axis=0)

    def _of_all_rows(self, name: str, own: Any) -> Any:
        """The property `name` for all rows: `own` for the own rows, the base's for the others."""
        origin = self.origin
        return origin.numbers(getattr(origin.base, name).take, own, None) if origin else own

    @cached
    def placed(self) -> Mask:
        """A mask of the rows that have a location."""
        return np.asarray(self._of_all_rows("placed", ~np.isnan(self._own_points[:, 0])))

    @cached
    def dimensions(self) -> Any:
        """1 for a line, 2 for a polygon, and 0 for all else."""
        return np.array([0, 0, 1, 2, 0, 1, 2, 0], np.uint8)[np.minimum(self["code"], 7)]

    def reaches(self, rows: Indices, scale: Floats | None = None) -> Floats:
        """Each row's radius: half the diagonal of its bounding box, in metres."""
        scale = self.metres_per_unit(rows) if scale is None else scale
        with np.errstate(all="ignore"):
            sides = [self[f"{axis}max", rows] - self[f"{axis}min", rows] for axis in "xy"]
            return np.asarray(np.nan_to_num(np.sqrt(sides[0] ** 2 + sides[1] ** 2)) / 2 * scale)

    def sizes(self, rows: Indices, scale: Floats | None = None) -> Floats:
        """Lengths and areas, in metres and square metres."""
        own = self["size", rows]
        own[~(self.placed[rows] & (own < 1e30))] = 0
        scale = self.metres_per_unit(rows) if scale is None else scale
        return np.asarray(
            own * np.choose(self.dimensions[rows], (np.ones_like(scale), scale, scale**2))
        )

    def metres_per_unit(self, rows: Indices) -> Floats:
        """Metres per CRS unit at each row: sqrt(x scale * y scale)."""
        return np.asarray(np.sqrt(np.multiply(*scale_at(self.frame, self.points(rows)).T)))

    @cached
    def places(self) -> DistinctPlaces:
        return DistinctPlaces(self.frame, self.points(), self.place_keys)

    @cached
    def sampled_places(self) -> DistinctPlaces:
        """The places of a sample, which are far quicker to index than all of them."""
        if len(self) <= _SOME_PLACES:
            return self.places
        rows = sample_of(np.flatnonzero(self.placed), _SOME_PLACES)
        return DistinctPlaces(self.frame, self.points(rows), self.place_keys[rows])

    @cached
    def place_keys(self) -> hashing.Hashes:
        """A hash of each row's exact centre."""
        own = self._own_points
        x, y = (own if self.placed.all() else np.nan_to_num(own, nan=np.inf)).T
        keys = hashing.mixed(hashing.mixed(x) + y.view(np.uint64))
        return np.asarray(self._of_all_rows("place_keys", keys))

    def form_keys(self, rows: Indices) -> hashing.Hashes:
        """A hash of each row's size, vertex count and direction, ignoring its location."""
        with np.errstate(all="ignore"):
            sizes = self["size", rows].astype(np.float32).view(np.uint32)
        keys = hashing.mixed(hashing.shifted_up(self["vertices", rows]) + sizes)
        return np.asarray(keys + self["direction", rows])

    def geometry_keys(self, rows: Indices) -> hashing.Hashes:
        return np.asarray(self.place_keys[rows] + self.form_keys(rows))

    @cached
    def stacked_rows(self) -> Indices:
        """The indices of the rows that share their exact centre with another row."""
        # Filter on the low 32 bits first: they sort twice as fast, and leave few candidates.
        rows = np.flatnonzero(sets.repeated(self.place_keys.astype(np.uint32)) & self.placed)
        return np.asarray(rows[sets.repeated(self.place_keys[rows])])

    def alone(self, rows: Indices) -> Mask:
        """A mask of the `rows` with a unique centre. Rows with no location count as sharing one."""
        lone_unplaced = len(self) - np.count_nonzero(self.placed) == 1
        return np.asarray(~np.isin(rows, self.stacked_rows) & (self.placed[rows] | lone_unplaced))

    def geocentric(self, rows: Indices) -> Floats:
        """Earth-centred x, y, z in metres. Rows with no valid location are dropped."""
        space = nearby.geocentric(self.frame, self.points(rows))
        return space[np.isfinite(space).all(axis=1)]

    def where(self, rows: Indices) -> str:
        on_earth = self.frame.definition and len(space := self.geocentric(rows))
        return nearby.describe(space) if on_earth else "at an unknown location"

    def scaled_up(self, rows: float) -> int:
        """Scale a count in the sample up to the whole layer."""
        return round(rows / self.rate)

    def names(self, rows: Indices) -> list[str | None]:
        """The ids of these rows, as reports show them."""
        ids = meaning.as_ids(self.array("id", rows)).to_pylist()
        pairs = zip(ids, self["position", rows].tolist(), strict=True)
        return [name or (position_label(at) if at >= 0 else None) for name, at in pairs]


def _in_frame(geometries: Objects, crs: Crs, frame: Crs) -> Any:
    if in_frame(crs, frame) or not frame.definition:
        return geometries
    # Not `shapely.transform`, which raises for a ring that no longer closes.
    points, row = shapely.get_coordinates(geometries, include_z=True, return_index=True)
    points[:, :2] = nearby.converted(points[:, :2], crs, frame)
    is_lost = np.bincount(row, np.isnan(points[:, 0] + points[:, 1]), len(geometries)) > 0
    kept = np.where(is_lost, np.array(None), geometries)
    return shapely.set_coordinates(kept, points[~is_lost[row]])

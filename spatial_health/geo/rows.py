"""Parses a chunk of WKB, and finds what is wrong with each row."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from spatial_health.common import arrow, hashing
from spatial_health.common.caching import cached
from spatial_health.common.names import GEOMETRY_NAMES, find_column
from spatial_health.geo import crs as crs_tools
from spatial_health.geo import faults, linear, quick_validity, sphere, wkb
from spatial_health.geo.arrays import Floats, Indices, Mask, Objects, Points, centres_of
from spatial_health.geo.chunk import Chunk
from spatial_health.model.places import MAX_LATITUDE, MAX_LONGITUDE, Crs
from spatial_health.model.rows import Offender, position_label

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_LAST_SIMPLE_CODE = wkb.TYPE_CODES["MULTIPOLYGON"]
_TOO_SHORT_TO_OVERFLOW = 16 << 10
_SHAPELY_TO_WKB_CODE = np.array([1, 2, 2, 3, 4, 5, 6, 7, 0])  # the last is for -1: no geometry


@dataclass(frozen=True)
class Rows:
    """A chunk, and the facts about each of its rows that measures start from."""

    chunk: Chunk
    codes: Indices
    """WKB type codes, or 0."""
    bounds: Floats
    vertices: Indices
    sizes: Floats
    """A polygon's area or a line's length, in CRS units. Both this and `vertices` are 0 for curves,
    collections and malformed rows, which the engines would measure differently."""
    located: Mask
    """The rows that have coordinates, all of them finite."""
    faults: dict[int, faults.Fault]
    by_crs: dict[Crs, Indices]
    """Leaves out the rows without a geometry."""
    built: Objects
    """The geometries that GEOS had to build, and None for the others."""
    _unbuilt: Mask
    """The rows that were proved valid from their bytes. GEOS builds them only on demand."""

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def indices(self) -> Indices:
        return np.arange(len(self))

    @cached
    def geometries(self) -> Objects:
        """Shapely geometries, or None where a row's is missing or unparseable.

        A curve is given as short segments, and a malformed line or ring as its vertices.
        """
        return self.geometries_at(self.indices)

    def geometries_at(self, indices: Indices) -> Objects:
        geometries, unbuilt = self.built[indices], self._unbuilt[indices]
        geometries[unbuilt] = shapely.from_wkb(self.chunk.wkb_at(indices[unbuilt]))
        return geometries

    @property
    def attributes(self) -> Any:
        """The other columns as an Arrow record batch, or None if no measure asked for them."""
        return self.chunk.attributes

    @cached
    def columns(self) -> dict[str, Any]:
        """Every column by name, as a plain Arrow array."""
        batch = self.attributes
        own = zip(batch.schema.names, batch.columns, strict=True) if batch is not None else ()
        return {
            name: arrow.plain(array) for name, array in [*self.chunk.other_columns.items(), *own]
        }

    @cached
    def attribute_names(self) -> list[str]:
        return attribute_names(self.chunk)

    def labels(self, indices: Indices) -> Any:
        """The ids by which reports name these rows, as an Arrow array. Null where it is the position."""
        import pyarrow as pa

        if self.chunk.ids:
            return self.chunk.ids(indices)
        rows = map(self.chunk.row, indices.tolist())
        return pa.array(
            [None if r.id == position_label(r.position) else r.id for r in rows], pa.string()
        )

    def column(self, name: str) -> Any:
        """As an Arrow array. It is null if these rows lack it, as records of JSON may."""
        import pyarrow as pa

        if found := find_column(name, list(self.columns)):
            return self.columns[found]
        is_geometry = name in (self.chunk.geometry_column, *GEOMETRY_NAMES)
        return pa.array(self.chunk.wkb, pa.binary()) if is_geometry else pa.nulls(len(self))

    @cached
    def attribute_hashes(self) -> hashing.Hashes:
        return hashing.of_attributes(self.attributes, len(self), self.chunk.generated_columns)

    @cached
    def centres(self) -> Points:
        """The centres of the bounding boxes. NaN for a row without a usable location."""
        centres = np.column_stack(centres_of(*self.bounds.T))
        centres[np.flatnonzero(~self.located)] = np.nan
        return centres

    @property
    def is_complex(self) -> Mask:
        """Collections, curves and 3D surfaces: all but points, lines, polygons and their multiples."""
        return self.codes > _LAST_SIMPLE_CODE

    @property
    def irregular(self) -> Mask:
        """Invalid rows, curves, collections, and geographies that may cross the antimeridian."""
        found = self.is_complex
        found[list(self.faults)] = True
        if self.chunk.spherical:
            found |= self.bounds[:, 2] - self.bounds[:, 0] > 180
        return found

    def located_by_crs(self) -> dict[Crs, Indices]:
        return {crs: indices[self.located[indices]] for crs, indices in self.by_crs.items()}

    def beyond_degree_range(self, indices: Indices) -> Mask:
        return self.beyond(indices, MAX_LONGITUDE, MAX_LATITUDE)

    def beyond(self, indices: Indices, x: float, y: float) -> Mask:
        """Which of these rows reach past ±x or ±y."""
        xmin, ymin, xmax, ymax = self.bounds.T
        return np.asarray(((xmin < -x) | (xmax > x) | (ymin < -y) | (ymax > y))[indices])

    def iso_wkb(self, index: int) -> bytes | None:
        """A row's geometry as WKB that GDAL can write, if it has one."""
        code = self.codes[index]
        reason = self.faults.get(index, ("",))[0]
        malformed = reason in faults.MALFORMED
        # GDAL takes a malformed line or polygon as it is, but refuses a malformed curve.
        is_refused = malformed and code > _LAST_SIMPLE_CODE
        return None if not code or is_refused else wkb.to_iso(self.chunk.wkb[index])

    def offender(self, index: int, reason: str) -> Offender:
        """Its location is the faulty spot if `reason` is its own fault, else its box's corner."""
        fault, spot = self.faults.get(index, ("", None))
        spot = spot if fault == reason else None
        corner = faults.finite_point(*self.bounds[index, :2]) if self.located[index] else None
        return Offender(
            **self.chunk.row(index).model_dump(), reason=reason, location=spot or corner
        )


def attribute_names(chunk: Chunk) -> list[str]:
    """Without the row numbers that pandas writes into a file."""
    names = chunk.attributes.schema.names if chunk.attributes is not None else ()
    return [name for name in names if not _PANDAS_INDEX.fullmatch(name)]


def unparsed(chunk: Chunk) -> Rows:
    """As if no row had a geometry."""
    codes, bounds, vertices, sizes = quick_validity.nothing_proved(len(chunk))
    none = np.zeros(len(chunk), dtype=bool)
    built = np.full(len(chunk), None)
    return Rows(chunk, codes, bounds * np.nan, vertices, sizes, none, {}, {}, built, none)


def assess(chunk: Chunk, known: quick_validity.Proved | None = None) -> Rows:
    """`known` has the facts of the rows that are known to be valid."""
    count = len(chunk)
    if not chunk.has_geometry:
        return unparsed(chunk)
    codes, bounds, vertices, sizes = _proved(chunk, known)
    proved = codes > 0
    rest = np.flatnonzero(~proved)
    geometries = np.full(count, None, dtype=object)
    srids = np.zeros(count, dtype=np.intp)
    with np.errstate(all="ignore"):  # non-finite coordinates are reported as faults
        geometries[rest], codes[rest], srids[rest], found = _parse(chunk.wkb_at(rest))
        bounds[rest] = shapely.bounds(geometries[rest])
        _validate(geometries[rest], bounds[rest], found, chunk.spherical)
    by_row = {int(rest[i]): fault for i, fault in found.items()}
    located = proved.copy()
    located[rest] = np.isfinite(bounds[rest]).all(axis=1)
    located[[i for i, (reason, _) in by_row.items() if reason == faults.NON_FINITE]] = False
    is_measurable = located[rest] & (codes[rest] <= 6)
    is_measurable[[i for i, (reason, _) in found.items() if reason in faults.MALFORMED]] = False
    measurable = rest[is_measurable]
    vertices[measurable] = shapely.get_num_coordinates(geometries[measurable])
    with np.errstate(all="ignore"):
        for size, kinds in ((shapely.area, (3, 6)), (shapely.length, (2, 5))):
            chosen = measurable[np.isin(codes[measurable], kinds)]
            sizes[chosen] = size(geometries[chosen])

    present = np.ones(count, dtype=bool)
    present[[i for i, (reason, _) in by_row.items() if reason == faults.MISSING]] = False
    by_crs: dict[Crs, Indices] = {}
    some = srids[present] if srids.any() else srids[present][:1]  # the first will do if all are 0
    for srid in set(some.tolist()):
        crs = crs_tools.from_srid(srid) if srid else chunk.crs
        indices = np.flatnonzero(present & (srids == srid))
        by_crs[crs] = np.union1d(by_crs[crs], indices) if crs in by_crs else indices
    return Rows(chunk, codes, bounds, vertices, sizes, located, by_row, by_crs, geometries, proved)


def _proved(chunk: Chunk, known: quick_validity.Proved | None) -> quick_validity.Proved:
    if known:
        rest = np.flatnonzero(known.codes == 0)
        for facts, found in zip(known, _proved(chunk.geometries_at(rest), None), strict=True):
            facts[rest] = found
        return known
    if chunk.spherical:
        return quick_validity.nothing_proved(len(chunk))
    return quick_validity.prove_valid(chunk.arrow_wkb)


def _parse(values: Objects) -> tuple[Objects, Indices, Indices, dict[int, faults.Fault]]:
    # Only the six plain types go straight to GEOS: it raises on curves, even inside a collection.
    start = values.astype("S5").view(np.uint8).reshape(-1, 5).astype(np.intp)
    little_endian = start[:, 0] == 1
    declared = np.where(
        little_endian, start[:, 1] + 256 * start[:, 2], start[:, 4] + 256 * start[:, 3]
    )
    plain = (start[:, 0] <= 1) & (declared % 1000 >= 1) & (declared % 1000 <= 6)

    # GEOS reads members by recursion, so a multi-geometry nested in itself could overflow the stack.
    for i in np.flatnonzero(plain & (declared % 1000 >= 4)).tolist():
        plain[i] = len(values[i]) < _TOO_SHORT_TO_OVERFLOW or wkb.is_well_formed(values[i])

    geometries = np.full(len(values), None, dtype=object)
    geometries[plain] = shapely.from_wkb(values[plain], on_invalid="ignore")
    codes = _SHAPELY_TO_WKB_CODE[shapely.get_type_id(geometries)]
    srids = np.maximum(shapely.get_srid(geometries), 0).astype(np.intp)
    found: dict[int, faults.Fault] = {}
    for i in np.flatnonzero(codes == 0).tolist():
        if values[i] is None:
            found[i] = faults.MISSING, None
        elif (shape := linear.stand_in(values[i])) is None:
            found[i] = faults.UNPARSEABLE, None
        else:
            geometries[i], codes[i], srids[i] = shape.geometry, shape.code, shape.srid
            if shape.fault:
                found[i] = shape.fault, None
    return geometries, codes, srids, found


def _each(test: Any, geometries: Objects, on_error: object) -> Any:
    """GEOS raises on a few rows, such as those that overflow its arithmetic. Bisect to find them."""
    try:
        return test(geometries)
    except shapely.errors.GEOSException:
        if len(geometries) == 1:
            return np.array([on_error])
        return np.concatenate([_each(test, h, on_error) for h in np.array_split(geometries, 2)])


def _validate(
    geometries: Objects, bounds: Floats, found: dict[int, faults.Fault], spherical: bool
) -> None:
    """Add the faults of the geometries that could be built to `found`."""
    unbuilt = set(found)
    valid = _each(shapely.is_valid, geometries, False)
    invalid = np.flatnonzero(~valid)
    reasons = _each(shapely.is_valid_reason, geometries[invalid], "exception")
    for i, text in zip(invalid.tolist(), reasons, strict=True):
        if i not in unbuilt:
            found[i] = faults.from_geos(text)
    for i in np.flatnonzero(valid & np.isnan(bounds[:, 0])).tolist():
        found.setdefault(i, (faults.EMPTY, None))
    if spherical:
        for i in np.flatnonzero(sphere.needs_sphere(geometries, bounds, valid)).tolist():
            planar = found.get(i)
            if i in unbuilt or (planar and planar[0] == faults.NON_FINITE):
                continue
            found.pop(i, None)
            if fault := sphere.fault_on_sphere(geometries[i], planar):
                found[i] = fault

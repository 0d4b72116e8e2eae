"""One side of a link: the keys and the geometries of a layer's rows, in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from spatial_health.geo import antimeridian, geodesy, ground, nearby
from spatial_health.geo.arrays import Floats, Indices, Mask, Objects
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import in_frame
from spatial_health.geo.faults import finite_point
from spatial_health.geo.rows import Rows, assess
from spatial_health.measures import meaning
from spatial_health.measures.base import Request
from spatial_health.measures.condition import Survey
from spatial_health.model.base import State
from spatial_health.model.links import Link
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.rows import MAX_OFFENDERS, Offender, Row, first_offenders

# Padding for a reprojected bounding box, as a share of its size, since edges can curve outward.
_BULGE = 0.25


@dataclass(frozen=True)
class Part:
    """The keys and geometries of one chunk."""

    keys: dict[str, Any]
    bounds: Floats
    """NaN for a row without a location."""
    by_crs: dict[Crs, Indices]
    """A mapping from CRS to the indices of the rows that have a location in it."""
    irregular: Mask
    wkb: Objects
    """Empty unless shapes are kept."""
    row: Callable[[int], Row] | None
    """Maps an index to a report's `Row`. None unless needed, as it may keep the chunk in memory."""


class _Parts(State):
    parts: tuple[Any, ...] = ()

    def merge(self, other: "_Parts") -> "_Parts":
        return _Parts(parts=self.parts + other.parts)


class Keep(Survey):
    """Collects a layer's keys and shapes during the main scan, so that it is not read twice."""

    name, state = "side of a link", _Parts

    def __init__(self, columns: Iterable[str], *, shapes: bool, names: bool) -> None:
        self.columns = set(columns)
        self.shapes = shapes
        self.names = names

    def covers(self, other: "Keep") -> bool:
        more = self.shapes >= other.shapes and self.names >= other.names
        return more and self.columns >= other.columns

    def of_rows(self, rows: Rows, request: Request) -> _Parts:
        placed = ~np.isnan(rows.centres[:, 0])
        bounds = np.where(placed[:, np.newaxis], rows.bounds, np.nan)
        part = Part(
            keys={name: keys_of(rows, name) for name in self.columns},
            bounds=bounds,
            by_crs={crs: own[placed[own]] for crs, own in rows.by_crs.items() if placed[own].any()},
            irregular=rows.irregular,
            wkb=rows.chunk.wkb if self.shapes else np.zeros(0, dtype=object),
            row=rows.chunk.row if self.names else None,
        )
        return _Parts(parts=(part,))


def keys_of(rows: Rows, column: str) -> Any:
    """The column as normalized text, in which 7, 7.0 and "7" are equal. Blanks become null."""
    return meaning.as_ids(rows.column(column)).cast(pa.large_string())


class Side:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self.wkb: Objects = np.concatenate([np.zeros(0, dtype=object), *(p.wkb for p in parts)])
        self._irregular = np.concatenate([np.zeros(0, dtype=bool), *(p.irregular for p in parts)])
        self.systems = list(dict.fromkeys(crs for part in parts for crs in part.by_crs))
        self._starts = np.cumsum([0, *(len(part.bounds) for part in parts)])
        self._system = np.full(self._starts[-1], -1, dtype=np.int32)
        for start, part in zip(self._starts, parts, strict=False):
            for crs, own in part.by_crs.items():
                self._system[start + own] = self.systems.index(crs)
        self._numbered: dict[object, tuple[Indices, Indices]] = {}

    def first(self, rows: Indices, reason: str) -> tuple[Offender, ...]:
        """The first of the sorted `rows` as offenders. A file is ordered, so few need sorting."""
        found = []
        for start, part in zip(self._starts, self._parts, strict=False):
            own = rows[slice(*rows.searchsorted([start, start + len(part.bounds)]))] - start
            if len(own) and (row := part.row):
                in_file = row(int(own[-1])).position > 0
                at = own[:MAX_OFFENDERS] if in_file else own
                for i in sorted(at.tolist(), key=lambda i: row(i).order)[:MAX_OFFENDERS]:
                    corner = finite_point(*part.bounds[i, :2])
                    found.append(Offender(**row(i).model_dump(), reason=reason, location=corner))
        return first_offenders(found)

    def encoded_keys(self, other: "Side", link: Link) -> tuple[Indices, Indices]:
        """Dictionary-encode the keys, as (own codes, other's codes). Null is -1.

        `other`'s keys get the lowest codes, so any higher code is a key that `other` lacks.
        """
        if (pair := (other, link.column, link.other_column)) not in self._numbered:
            theirs = other.keys(link.other_column or "")
            both = pa.concat_arrays([theirs, self.keys(link.column or "")]).dictionary_encode()
            numbers = both.indices.fill_null(-1).to_numpy().astype(np.intp)
            self._numbered[pair] = numbers[len(theirs) :], numbers[: len(theirs)]
        return self._numbered[pair]

    def keys(self, column: str) -> Any:
        none = pa.array([], pa.large_string())
        return pa.concat_arrays([none, *(part.keys[column] for part in self._parts)])

    @cached_property
    def placed(self) -> Mask:
        return self._system >= 0

    @cached_property
    def frame(self) -> Crs | None:
        """The most common CRS."""
        counts = np.bincount(self._system[self.placed])
        return self.systems[int(counts.argmax())] if self.systems else None

    def boxes(self, frame: Crs) -> Floats:
        """Each row's bounding box in `frame`, padded if reprojected. NaN if it has no location."""
        boxes = np.concatenate([np.zeros((0, 4)), *(part.bounds for part in self._parts)])
        for number, crs in enumerate(self.systems):
            if not in_frame(crs, frame):
                own = self._system == number
                boxes[own] = _converted_boxes(boxes[own], crs, frame)
        # A shape that crosses the antimeridian lies outside its vertices' box, so widen the box.
        if period := geodesy.period_of(frame):
            wide = boxes[:, 2] - boxes[:, 0] > period / 2
            boxes[wide, 0] = np.minimum(boxes[wide, 0], -period / 2)
            boxes[wide, 2] = np.maximum(boxes[wide, 2], period / 2)
        return boxes

    def shapes(self, indices: Indices, frame: Crs) -> Objects:
        """The geometries, made valid and reprojected to `frame`. None if a row has no location."""
        shapes = np.full(len(indices), None, dtype=object)
        systems = self._system[indices]
        irregular = self._irregular[indices] & (systems >= 0)
        plain = ~irregular & (systems >= 0)
        shapes[plain] = shapely.from_wkb(self.wkb[indices[plain]])
        for number, crs in enumerate(self.systems):
            own = systems == number
            if (odd := own & irregular).any():
                shapes[odd] = _regular(self.wkb[indices[odd]], crs)
            if not in_frame(crs, frame):
                shapes[own] = _converted(shapes[own], crs, frame)
        return shapes


def _converted_boxes(boxes: Floats, source: Crs, target: Crs) -> Floats:
    corners = boxes[:, [0, 1, 0, 3, 2, 1, 2, 3]].reshape(-1, 2)
    moved = nearby.converted(corners, source, target).reshape(-1, 4, 2)
    low = moved.min(axis=1)
    high = moved.max(axis=1)
    bulge = _BULGE * (high - low).max(axis=1, keepdims=True)
    return np.hstack([low - bulge, high + bulge])


def _converted(shapes: Objects, source: Crs, target: Crs) -> Objects:
    shapes = ground.reprojected(shapes, source, target)
    if not geodesy.period_of(source):  # projected shapes may newly cross the antimeridian
        shapes = antimeridian.cut(shapes, target)
    bent = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[bent] = ground.repaired(shapes[bent])
    return shapes


def _regular(wkb: Objects, crs: Crs) -> Objects:
    """Parse and repair irregular (invalid, curved...) shapes. One that collapses becomes points."""
    shapes = antimeridian.cut(assess(Chunk(shapes=wkb, crs=NO_CRS)).geometries, crs)
    mended = np.array([shapely.union_all(ground.single_parts(s)) for s in ground.repaired(shapes)])
    return np.where(shapely.is_empty(mended), shapely.extract_unique_points(shapes), mended)

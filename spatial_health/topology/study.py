"""Decides which topology faults to report: all of a declared kind, and new ones in a coverage."""

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import shapely

from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import assess
from spatial_health.measures.coverage import Coverage
from spatial_health.measures.values import texts
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.topology import coverage
from spatial_health.topology.faults import Fault, Kind, Search
from spatial_health.topology.layer import Layer, LayerSpec
from spatial_health.topology.search import Layers, of_lines, of_polygons

_OF_POLYGONS: set[Kind] = {"overlap", "gap"}


class HasLayers(Protocol):
    def layer(self, spec: LayerSpec) -> Layer: ...
    def chunks(self, *, attributes: bool = False) -> Generator[Chunk, None, None]: ...


@dataclass(frozen=True)
class LayerToSearch:
    source: HasLayers
    rows: int
    search: Search

    @cached_property
    def polygons(self) -> Layers:
        spec = LayerSpec(2, self.search.frame)
        return Layers(spec, self.source.layer(spec))

    @cached_property
    def typical_area(self) -> float | None:
        """The median polygon area in m², or None if this is not a coverage."""
        return coverage.typical_area(self._first, self.polygons, self.rows, self.search)

    def faults(self, kinds: Collection[Kind]) -> list[Fault]:
        return of_polygons(self.polygons, kinds, self.search) if kinds else []

    def _first(self, wanted: int) -> Iterator[Chunk]:
        with closing(self.source.chunks()) as chunks:
            for chunk in chunks:
                yield chunk.geometries_at(np.arange(min(wanted, len(chunk))))
                if (wanted := wanted - len(chunk)) <= 0:
                    return


Earlier = LayerToSearch | Coverage | None


@dataclass(frozen=True)
class Study:
    frame: Crs
    faults: list[Fault]
    expected: Collection[Kind]
    compared: Collection[Kind] = ()
    """The kinds that were compared with the earlier edition, so `faults` has only new ones."""
    coverage: Coverage | None = None
    """The summary to store for the next edition."""
    usual: Sequence[Fault] = ()
    """New small faults that are tolerated, because their count has barely grown."""


def of_snapshot(
    batch: LayerToSearch,
    earlier: Earlier,
    *,
    expected: Collection[Kind],
    watched: Collection[Kind],
    remember: bool,
    earlier_frame: Crs | None = None,
    were_invalid: Collection[tuple[float, ...]] = (),
) -> Study:
    """Find all faults of `expected` kinds and, in a coverage, the new ones of `watched` kinds.

    `were_invalid` has the bounding boxes of the earlier edition's invalid rows.
    """
    was_coverage = watched and earlier and (isinstance(earlier, Coverage) or earlier.typical_area)
    compared = set(watched) if was_coverage else set()
    search = batch.search
    typical = batch.typical_area if remember else None
    found = batch.faults(_OF_POLYGONS if typical else {*compared, *expected} & _OF_POLYGONS)
    faults = [fault for fault in found if fault.kind in expected]
    doubtful = _without_new_invalid_rows([f for f in found if f.kind in compared], were_invalid)
    usual: list[Fault] = []
    if doubtful and earlier:
        if isinstance(earlier, LayerToSearch):
            earlier = coverage.remembered(
                earlier.faults(compared), earlier.typical_area or 0, earlier.search
            )
        new, usual = coverage.new_among(doubtful, earlier, search.frame, earlier_frame or NO_CRS)
        faults += new
    if "undershoot" in expected:
        lines = LayerSpec(1, search.frame)
        faults += of_lines(Layers(lines, batch.source.layer(lines)), search)
    kept = coverage.remembered(found, typical, search) if typical else None
    return Study(search.frame, faults, expected, compared, kept, usual)


def _without_new_invalid_rows(
    faults: Sequence[Fault], were_invalid: Collection[tuple[float, ...]]
) -> list[Fault]:
    """A newly invalid row may be the cause of a fault, and `validity` already counts it."""
    of_each = [fault.rows.table["wkb"][fault.rows.table["invalid"]] for fault in faults]
    invalid = np.array([*{wkb for own in of_each for wkb in own}], dtype=object)
    boxes = assess(Chunk(shapes=invalid, crs=NO_CRS)).bounds.tolist() if len(invalid) else ()
    new = {wkb for wkb, box in zip(invalid, boxes, strict=True) if tuple(box) not in were_invalid}
    return [fault for fault, own in zip(faults, of_each, strict=True) if new.isdisjoint(own)]


def of_increment(
    batch: HasLayers,
    reference: HasLayers,
    id_column: str | None,
    expected: Collection[Kind],
    search: Search,
) -> Study:
    """Find the faults that the batch adds to the reference. Rows replaced by id are left out."""
    replaced = {
        text
        for chunk in (batch.chunks(attributes=True) if id_column else ())
        for text in texts(assess(chunk).column(id_column or ""))
        if text is not None
    }

    def together(dimension: int) -> Layers:
        spec = LayerSpec(dimension, search.frame)
        kept = replace(spec, id_column=id_column, left_out=replaced)
        return Layers(spec, batch.layer(spec), reference.layer(kept))

    kinds = _OF_POLYGONS & set(expected)
    faults = of_polygons(together(2), kinds, search) if kinds else []
    if gaps := [fault for fault in faults if fault.kind == "gap"]:
        spec = LayerSpec(2, search.frame)
        before = of_polygons(Layers(spec, reference.layer(spec)), ["gap"], search)
        faults = [fault for fault in faults if fault.kind != "gap"] + _not_within(
            gaps, before, search
        )
    if "undershoot" in expected:
        faults += of_lines(together(1), search)
    return Study(search.frame, faults, expected)


def _not_within(gaps: list[Fault], before: list[Fault], search: Search) -> list[Fault]:
    """The parts of `gaps` that were not already gaps in the reference."""
    old = shapely.STRtree([fault.geometry for fault in before])
    rest = [
        g.geometry.difference(shapely.union_all(old.geometries[old.query(g.geometry)]))
        for g in gaps
    ]
    areas = search.areas_past_tolerance(np.array(rest, dtype=object))
    return [
        replace(gap, geometry=new, size=float(area))
        for gap, new, area in zip(gaps, rest, areas, strict=True)
        if area
    ]

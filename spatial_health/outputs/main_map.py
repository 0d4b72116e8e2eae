"""The main map of a run: the batch over its reference, what has changed, and the offenders."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely

from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import distance, plural
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.geo import simplifying
from spatial_health.geo.arrays import Objects
from spatial_health.links.broken import Broken
from spatial_health.model.offences import Offence
from spatial_health.model.scene import CHANGES, Box, Drawing, Map, Pin
from spatial_health.outputs import placed
from spatial_health.outputs.changed_rows import ChangedRows
from spatial_health.outputs.close_ups import as_drawn
from spatial_health.outputs.detail import Detail
from spatial_health.outputs.drawing import NO_SHAPES, Placing, box_of, joined
from spatial_health.outputs.placed import PlacedLayer
from spatial_health.outputs.sheet import Figures, Sheet

_METRES_IN_A_DEGREE = 111_195
_PLAIN_OUTLINE = 10
"""The vertices that a simplified neighbour needs to stay recognizable."""


@dataclass
class MainMap:
    evidence: Evidence
    inspection: Inspection
    detail: Detail
    placing: Placing
    offences: list[Offence] = field(default_factory=list)
    """`draw` truncates this to the offences whose neighbours fit the vertex budget."""
    changed: ChangedRows | None = None
    notes: list[str] = field(default_factory=list)
    _sheet: Sheet = field(default_factory=Sheet)

    @cached_property
    def batch(self) -> PlacedLayer:
        return placed.batch(self.evidence, self.inspection, self.placing, self.detail.dots)

    @cached_property
    def _reference(self) -> PlacedLayer:
        if self.placing.meridian is None:
            return PlacedLayer(NO_SHAPES, rows=0)
        uncorrected = Placing(self.placing.meridian)
        return placed.reference(self.evidence, self.inspection, uncorrected, self.detail.dots)

    def draw(self, caption: str) -> Map | None:
        batch, reference = self.batch, self._reference
        if not len(batch.shapes) + len(reference.shapes):
            return None
        self._add_batch()
        self._add_reference()
        self._add_offenders()
        if self.placing.meridian is not None and not self.placing.corrections:
            self._add_region()
            self._add_changes()
        drawings = self._sheet.drawings()
        pins = self._pins()
        self._note_simplification(drawings)

        marked = shapely.points(np.array([(pin.x, pin.y) for pin in pins]).reshape(-1, 2))
        if (whole := box_of(batch.shapes, reference.shapes, marked)) is None:
            return None
        layers = {"reference": reference, "batch": batch}
        boxes = {name: box for name, layer in layers.items() if (box := box_of(layer.shapes))}
        apart = {f"The {name}": box for name, box in boxes.items() if 2 * _span(box) < _span(whole)}
        return Map(
            caption=caption,
            on_earth=self.placing.meridian is not None,
            drawings=drawings,
            views={"Everything": whole, **apart},
            pins=pins,
            labels=boxes if len(boxes) > 1 else {},
        )

    def _add_batch(self) -> None:
        """Draw the batch. The offenders' neighbours get outlines even if the other rows are dots."""
        batch = self.batch
        near = self._neighbours() if batch.whole else NO_SHAPES
        if simplifying.needed(near, self.detail.near) is None:  # over the budget for extra detail
            near = NO_SHAPES
        if self._add_layer("batch", batch, _without(batch, near)):
            self._sheet.add(Figures("batch", near, batch.tolerance), self.detail.near)
            return
        self.offences = self.offences[: self._room_for_neighbours()]
        if len(near := self._neighbours()):
            # Unfilled, or the rows that are not drawn would look like gaps.
            figures = Figures("batch", near, batch.tolerance, unfilled=True)
            if not self._sheet.add(figures, self.detail.near):
                self._sheet.add_or_dot(figures, self.detail.near + self.detail.vertices)
            self.notes.append("Outlines are drawn around the marked offenders.")

    def _add_reference(self) -> None:
        reference, batch = self._reference, self.batch
        may_agree = batch.whole and reference.whole and not self.placing.corrections
        shapes = _without(reference, batch.shapes) if may_agree else reference.shapes
        if not self.changed:
            added = self._add_layer("reference", reference, shapes)
        else:  # skip points: they would look like removed rows, which the changes already show
            shapes = shapes[shapely.get_dimensions(shapes) > 0]
            figures = Figures("reference", shapes, reference.tolerance)
            added = may_agree and self._sheet.add(figures, self.detail.vertices)
        if added and 0 < len(shapes) < len(reference.shapes):
            self.notes.append("The reference is drawn where it differs from the batch.")

    def _add_layer(self, name: str, layer: PlacedLayer, shapes: Objects) -> bool:
        """Draw `shapes`, or a sample of the layer as dots if they do not fit. True if they fit."""
        budget = self.detail.vertices
        shown = len(layer.shapes)
        outlined = layer.whole and self._sheet.add(Figures(name, shapes, layer.tolerance), budget)
        if not outlined:
            dots = Figures(name, layer.shuffled()).as_dots(self.detail.dots)
            self._sheet.add_exact(dots)
            shown = len(dots.shapes)
        as_dots = not outlined and bool((shapely.get_dimensions(layer.shapes) > 0).any())
        if shown and (as_dots or shown < 0.99 * layer.rows):
            some = f"{shown:,} of " if (shown < layer.rows) else ""
            rows = plural(layer.rows, "row")
            how = ", as dots" if as_dots else ""
            self.notes.append(f"The map has {some}the {name}'s {rows}{how}.")
        return outlined

    def _around(self, offence: Offence) -> Objects:
        return self.inspection.neighbours.get(offence, NO_SHAPES)

    def _neighbours(self) -> Objects:
        distinct = {id(shape): (o.crs, shape) for o in self.offences for shape in self._around(o)}
        return placed.shapes(self.placing, distinct.values())

    def _room_for_neighbours(self) -> int:
        """How many offenders fit the vertex budget together with their neighbours."""
        vertices = 0
        counted = set[int]()
        for number, offence in enumerate(self.offences):
            fresh = [shape for shape in self._around(offence) if id(shape) not in counted]
            counted.update(map(id, fresh))
            vertices += sum(min(shapely.get_num_coordinates(s), _PLAIN_OUTLINE) for s in fresh)
            if number and vertices > self.detail.near:
                return number
        return len(self.offences)

    def _add_offenders(self) -> None:
        between = [o for o in self.offences if self.inspection.is_between_rows(o)]
        rows = [o for o in self.offences if not self.inspection.is_between_rows(o)]
        own = placed.shapes(self.placing, [(o.crs, as_drawn(o)) for o in rows])
        budget = self.detail.near // 2
        self._sheet.add_or_dot(Figures("faulty", own[shapely.get_dimensions(own) > 0]), budget)
        faults = placed.shapes(self.placing, [(o.crs, o.geometry) for o in between])
        self._sheet.add_or_dot(Figures("between", faults), budget)

    @cached_property
    def _linked(self) -> Objects:
        """The rows of other layers that the offenders should lie within, or keep out of."""
        links = self.evidence.conditions.get("links", ())
        found = (own.others() for own in links if isinstance(own, Broken))
        return joined(self.placing.shapes(crs, shapes) for crs, shapes in found)

    def _add_region(self) -> None:
        boundary = self.evidence.declared.boundary
        parts = boundary.parts.items() if boundary else ()
        outlines = [(crs, shapely.segmentize(s.boundary, s.length / 200)) for crs, s in parts]
        figures = Figures("region", placed.shapes(self.placing, outlines))
        self._sheet.add_or_dot(figures, self.detail.vertices // 2)
        self._sheet.add_or_dot(Figures("linked", self._linked), self.detail.near // 2)

    def _add_changes(self) -> None:
        if not (changed := self.changed):
            return
        centres, origins = (
            self.placing.points(changed.frame, own) for own in (changed.centres, changed.origins)
        )
        present = joined([self._neighbours(), self.batch.shapes])
        for change in reversed(CHANGES):
            rows = changed.numbers(change)
            rows = rows[np.isfinite(centres[rows]).all(axis=1)]
            known = (
                self.placing.shapes(changed.frame, changed.gone) if change == "gone" else present
            )
            shapes = placed.rows_at(shapely.points(centres[rows]), known)
            self._sheet.add_or_dot(Figures(change, shapes, rows=rows), self.detail.vertices // 2)
        if len(rows := np.flatnonzero(np.isfinite(centres + origins).all(axis=1))):
            moves = shapely.linestrings(np.stack([origins[rows], centres[rows]], axis=1))
            self._sheet.add_exact(Figures("move", moves, rows=rows))

    def _pins(self) -> list[Pin]:
        places = placed.places(self.placing, self.offences).tolist()
        reaches = placed.reaches(self.placing, self.offences, [*map(self._around, self.offences)])
        of_links = np.flatnonzero([offence.check == "links" for offence in self.offences])
        for number in of_links.tolist() if len(self._linked) else ():
            reaches[number] = max(reaches[number], placed.reach_of(places[number], self._linked))
        return [
            Pin(number=number, x=round(x, 7), y=round(y, 7), reach=float(f"{reach:.2g}"))
            for number, ((x, y), reach) in enumerate(zip(places, reaches, strict=True))
            if np.isfinite(x + y)
        ]

    def _note_simplification(self, drawings: list[Drawing]) -> None:
        if tolerance := max((drawing.tolerance for drawing in drawings), default=0):
            metres = float(f"{tolerance * _METRES_IN_A_DEGREE:.2g}")
            far = f"{tolerance:.2g} units" if self.placing.meridian is None else distance(metres)
            self.notes.append(
                f"Outlines are simplified by up to about {far}, so narrower gaps do not show."
            )


def _without(layer: PlacedLayer, others: Objects) -> Objects:
    if not (layer.whole and len(others) and len(layer.shapes)):
        return layer.shapes
    known = set(shapely.to_wkb(others))
    return layer.shapes.compress([wkb not in known for wkb in shapely.to_wkb(layer.shapes)])


def _span(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])

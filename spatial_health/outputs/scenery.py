"""Builds the maps of a run from its evidence, and from its rows if they were read again."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import shapely

from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.common.wording import plural
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.offences import Offence
from spatial_health.geo import nearby
from spatial_health.geo.arrays import Objects
from spatial_health.model.places import Crs
from spatial_health.model.profile import Profile
from spatial_health.model.scene import Listed, Map, Pin, Scene
from spatial_health.outputs import close_ups, placed
from spatial_health.outputs.drawing import Placing, box_of, drawn, fitted

_NOTHING = np.zeros(0, dtype=object)


@dataclass(frozen=True)
class Detail:
    vertices: int
    """For the batch, and for the reference."""
    offenders: int


FOR_A_PAGE = Detail(vertices=120_000, offenders=2000)
FOR_THE_LEDGER = Detail(vertices=4500, offenders=400)


def scene_of(
    evidence: Evidence,
    findings: Mapping[str, Finding],
    inspection: Inspection | None,
    detail: Detail,
) -> Scene:
    try:
        with np.errstate(all="ignore"):
            return _Scenery(evidence, findings, inspection, detail).scene()
    except Exception as error:  # the verdict stands without it, and must not be lost
        warnings.warn(f"the map could not be drawn: {error!r}", RuntimeWarning, stacklevel=1)
        return Scene(notes=["The map could not be drawn."])


def outline_of(profile: Profile) -> Scene:
    """For a run whose map was not kept."""
    scene = scene_of(Evidence(batch=profile), {}, None, FOR_THE_LEDGER)
    note = "The ledger keeps the maps of recently held batches. Of this one it has only the bounding box."
    return scene.model_copy(update={"notes": [note]})


@dataclass(frozen=True)
class _Scenery:
    evidence: Evidence
    findings: Mapping[str, Finding]
    inspection: Inspection | None
    detail: Detail

    def scene(self) -> Scene:
        evidence, found, notes = self.evidence, self.inspection, list[str]()
        offences = (
            found.offences.sample(self.detail.offenders, evidence.batch.rows) if found else []
        )
        offences += [] if found else self._first_offences()
        placing = Placing(
            placed.meridian(evidence.reference) or placed.meridian(evidence.batch) or 0
        )
        caption = (
            "The batch as it is labelled" if found and found.diagnosis.readings else "The batch"
        )
        if not box_of(self._batch(placing)):
            placing, caption = (
                Placing(None),
                "The batch's coordinates as plain numbers: they have no place on Earth",
            )
        maps = [self._map(caption, placing, offences, notes)]
        if found and found.diagnosis.readings:
            undone = Placing(placed.meridian(evidence.reference) or 0, found.diagnosis.readings)
            maps.append(self._map("The batch with the likely cause undone", undone, [], []))

        if found and (more := sum(found.offences.counts.values()) - len(offences)) > 0:
            notes.append(
                f"{len(offences):,} offenders are marked, from each reason and each part of the map; "
                f"there are {more:,} more."
            )
        numbers = {id(offence): number for number, offence in enumerate(offences)}
        enlarged = (
            close_ups.of(
                offence,
                numbers[id(offence)],
                neighbours,
                self.detail.vertices // 15,
                between_rows=bool(self.findings[offence.check].between_rows),
            )
            for offence, neighbours in (found.close_ups if found else ())
        )
        places = placed.places(Placing(0), offences)
        return Scene(
            maps=[each for each in maps if each],
            close_ups=[each for each in enlarged if each],
            offenders=[
                Listed(
                    check=o.check,
                    offender=o.offender,
                    lon_lat=None if np.isnan(lon) else (round(lon, 7), round(lat, 7)),
                )
                for o, (lon, lat) in zip(offences, places.tolist(), strict=True)
            ],
            notes=notes,
        )

    def _first_offences(self) -> list[Offence]:
        """Those that the checks name. In a batch of several CRSs, where they lie is not known."""
        groups = self.evidence.batch.groups
        crs = groups[0].crs if len(groups) == 1 else Crs(label="several")
        return [
            Offence(name, row, crs, None, 0)
            for name, finding in self.findings.items()
            for row in finding.offenders
        ]

    def _batch(self, placing: Placing) -> Objects:
        if self.inspection is None:
            return placed.of_profile(self.evidence.batch, placing)
        groups = self.inspection.groups.values()
        # Misplaced rows come first, so that a few of them are not lost from a sample.
        parts = [placing.shapes(g.crs, g.outside.shapes[:300]) for g in groups]
        parts += [
            placing.shapes(g.crs, shapes)
            for g in groups
            for shapes in (g.inside.shapes, g.outside.shapes[300:])
        ]
        return np.concatenate([_NOTHING, *parts])

    def _reference(self, placing: Placing) -> tuple[Objects, int]:
        """Its shapes, and how many rows they stand for."""
        found, evidence = self.inspection, self.evidence
        if found and found.plane and len(found.reference.shapes) and evidence.reference:
            return placing.shapes(found.plane.crs, found.reference.shapes), evidence.reference.rows
        earlier = (
            [past.profile for past in evidence.history] if evidence.area else [evidence.reference]
        )
        shapes = [placed.of_profile(profile, placing) for profile in earlier if profile]
        return np.concatenate([_NOTHING, *shapes]), sum(
            profile.rows for profile in earlier if profile
        )

    def _map(
        self, caption: str, placing: Placing, offences: list[Offence], notes: list[str]
    ) -> Map | None:
        evidence, budget, plain = self.evidence, self.detail.vertices, Placing(placing.meridian)
        batch = self._batch(placing)
        reference, earlier_rows = (
            self._reference(plain) if placing.meridian is not None else (_NOTHING, 0)
        )
        layers = {
            "reference": (reference, earlier_rows),
            "batch": (batch, evidence.batch.rows - evidence.batch.faults.get("missing", 0)),
        }
        styled = {}
        for name, (shapes, rows) in layers.items():
            styled[name], as_dots = fitted(shapes, budget // (2 if placing.readings else 1))
            if len(styled[name]) and (as_dots or len(styled[name]) < 0.99 * rows):
                notes.append(
                    f"The map has {len(styled[name]):,} of the {name}'s {plural(rows, 'row')}"
                    f"{', as dots' * as_dots}."
                )
        if placing.meridian is not None and not placing.readings:
            styled = self._region(plain) | styled | self._changes(plain, batch, reference, notes)
            between = [
                plain.shapes(o.crs, [o.geometry])
                for o in offences
                if self.findings[o.check].between_rows
            ]
            styled["between"] = fitted(np.concatenate([_NOTHING, *between]), budget // 2)[0]

        pins = [
            Pin(number=number, x=round(x, 7), y=round(y, 7), reach=float(f"{reach:.2g}"))
            for number, ((x, y), reach) in enumerate(
                zip(
                    placed.places(placing, offences).tolist(),
                    placed.reaches(placing, offences),
                    strict=True,
                )
            )
            if np.isfinite(x + y)
        ]
        marked = shapely.points(np.array([(pin.x, pin.y) for pin in pins]).reshape(-1, 2))
        if (whole := box_of(batch, reference, marked)) is None or not len(batch) + len(reference):
            return None
        boxes = {name: box for name, (shapes, _) in layers.items() if (box := box_of(shapes))}
        apart = {f"The {name}": box for name, box in boxes.items() if 2 * _span(box) < _span(whole)}
        return Map(
            caption=caption,
            on_earth=placing.meridian is not None,
            drawings=[drawn(style, shapes) for style, shapes in styled.items() if len(shapes)],
            views={"Everything": whole, **apart},
            pins=pins,
            labels=boxes if len(boxes) > 1 else {},
        )

    def _region(self, placing: Placing) -> dict[str, Objects]:
        parts = self.evidence.boundary.parts.items() if self.evidence.boundary else ()
        outlines = [
            placing.shapes(crs, [shapely.segmentize(s.boundary, s.length / 200)])
            for crs, s in parts
        ]
        return {
            "region": fitted(np.concatenate([_NOTHING, *outlines]), self.detail.vertices // 2)[0]
        }

    def _changes(
        self, placing: Placing, batch: Objects, reference: Objects, notes: list[str]
    ) -> dict[str, Objects]:
        """Where the coordinates are wrong, everything would seem gone and new."""
        changes, most = self.evidence.changes, self.detail.vertices // 10
        if changes is None or (self.inspection and self.inspection.diagnosis.readings):
            return {}
        before, after, moved = changes.before, changes.after, changes.metres > 0
        found = [
            before.points[changes.removed[before.placed[changes.removed]]],
            after.points[changes.added[after.placed[changes.added]]],
            np.stack([before.points[changes.old[moved]], after.points[changes.new[moved]]], axis=1),
        ]
        gone, new, moves = (nearby.thinned(some, most) for some in found)
        styled = {
            "gone": placed.rows_at(placing.shapes(after.frame, shapely.points(gone)), reference),
            "new": placed.rows_at(placing.shapes(after.frame, shapely.points(new)), batch),
            "moved": placing.shapes(after.frame, shapely.linestrings(moves) if len(moves) else []),
        }
        if any(map(len, found)) and (not changes.exact or max(map(len, found)) > most):
            notes.append("What is gone, new and moved is drawn for a sample of the rows.")
        return {style: fitted(shapes, 5 * most)[0] for style, shapes in styled.items()}


def _span(box: tuple[float, ...]) -> float:
    return max(box[2] - box[0], box[3] - box[1])

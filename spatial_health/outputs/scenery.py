"""Builds the maps of a run from its evidence, and from its rows if they were read again."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.offences import OffenceSample
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs
from spatial_health.model.report import Report
from spatial_health.model.rows import Offender
from spatial_health.model.scene import Map, Scene
from spatial_health.outputs import close_ups, placed
from spatial_health.outputs.changed_rows import ChangedRows
from spatial_health.outputs.detail import FOR_THE_LEDGER, Detail
from spatial_health.outputs.drawing import Placing, rounded
from spatial_health.outputs.main_map import MainMap


def scene_of(
    evidence: Evidence, findings: Mapping[str, Finding], found: Inspection | None, detail: Detail
) -> Scene:
    try:
        with np.errstate(all="ignore"):
            if found:
                offences = found.offences.sample(detail.offenders, evidence.batch.rows)
                return _scene(evidence, found, offences, detail)
            not_read = Inspection(OffenceSample(0, findings))
            return _scene(evidence, not_read, _first_offences(evidence, findings), detail)
    except Exception as error:  # a failed map must not cost the verdict
        warnings.warn(f"the map could not be drawn: {error!r}", RuntimeWarning, stacklevel=1)
        return Scene(notes=["The map could not be drawn."])


def outline_of(report: Report) -> Scene:
    """A scene of only the bounding box, for a run whose map was not kept."""
    if report.layers:
        return Scene(layers={name: outline_of(own) for name, own in report.layers.items()})
    scene = scene_of(Evidence(batch=report.profile), {}, None, FOR_THE_LEDGER)
    note = "The ledger keeps the maps of recently held batches. Of this one it has only the bounding box."
    return scene.model_copy(update={"notes": [note] if scene.maps else []})


def _scene(evidence: Evidence, found: Inspection, offences: list[Offence], detail: Detail) -> Scene:
    corrections = found.diagnosis.corrections
    # Where the coordinates are wrong, every row would seem gone and new.
    changes = None if corrections else evidence.changes
    changed = ChangedRows.of(changes, detail.changed) if changes else None
    main_map = partial(MainMap, evidence, found)
    meridian = placed.meridian(evidence.reference) or placed.meridian(evidence.batch) or 0
    main = main_map(detail, Placing(meridian), offences, changed)
    caption = "The batch as it is labelled" if corrections else "The batch"
    plain = main_map(detail, Placing(None), offences)
    if not evidence.batch.rows:
        caption = "The reference: the batch has no rows"
    elif not len(main.batch.shapes) and len(plain.batch.shapes):
        main = plain
        caption = "The batch's coordinates as plain numbers: they have no place on Earth"
    maps = [main.draw(caption)]
    if corrections:
        undone = Placing(placed.meridian(evidence.reference) or 0, corrections)
        second = main_map(replace(detail, vertices=detail.vertices // 2), undone)
        maps.append(second.draw("The batch with the likely cause undone"))

    offences, notes = main.offences, main.notes
    if maps[0] and (more := sum(found.offences.counts.values()) - len(offences)) > 0:
        notes.append(
            f"{len(offences):,} offenders are marked, from each reason and each part of the map; "
            f"there are {more:,} more."
        )
    named = [changed.blamed(o) if changed else o.offender for o in offences]
    places = rounded(placed.places(Placing(0), offences))
    return Scene(
        maps=[each for each in maps if each],
        close_ups=_close_ups(offences, named, found, detail),
        offenders=[
            Offence(check=offence.check, offender=row, lon_lat=place)
            for offence, row, place in zip(offences, named, places, strict=True)
        ],
        changed=changed.listed if changed else [],
        changes=changes.counts if changes else None,
        notes=notes,
    )


def _first_offences(evidence: Evidence, findings: Mapping[str, Finding]) -> list[Offence]:
    """The offenders listed in the findings. In a batch with several CRSs, their CRS is unknown."""
    groups = evidence.batch.groups
    crs = groups[0].crs if len(groups) == 1 else Crs(label="several")
    return [
        Offence(check=name, offender=row, crs=crs)
        for name, finding in findings.items()
        for row in finding.offenders
    ]


def _close_ups(
    offences: list[Offence], named: list[Offender], found: Inspection, detail: Detail
) -> list[Map]:
    """Close-ups of the first validity and topology faults."""
    chosen = [
        number
        for number, offence in enumerate(offences)
        if offence.geometry is not None
        and offence.offender.location
        and (offence.check == "validity" or found.is_between_rows(offence))
    ][: detail.close_ups]
    vertices = max(300, detail.vertices // 15)
    enlarged = (close_ups.of(offences[n], named[n], n, found, vertices) for n in chosen)
    return [each for each in enlarged if each]

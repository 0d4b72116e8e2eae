"""The second read of a batch: for its diagnosis, its map and its file of offenders."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial

import numpy as np
import shapely

from spatial_health import checks, diagnosis
from spatial_health.checks.base import Finding
from spatial_health.checks.crs import expected_crs
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.marking import MarkedRows
from spatial_health.common.parallel import on_all_cores
from spatial_health.diagnosis.breach import Breach
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.offences import Offence
from spatial_health.diagnosis.sampling import SAMPLE_FEATURES, FeatureSample
from spatial_health.geo.arrays import Objects, Points
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import same
from spatial_health.geo.plane import LocalPlane
from spatial_health.geo.rows import assess
from spatial_health.geo.zone import Zone
from spatial_health.measures.summaries import SUMMARIES
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.places import Crs
from spatial_health.model.report import CheckResult, Report
from spatial_health.pipeline.fix_target import fix_target
from spatial_health.pipeline.inputs import Inputs
from spatial_health.pipeline.row_outputs import RowOutputs
from spatial_health.sources import Source
from spatial_health.topology.layer import LayerSpec
from spatial_health.topology.shapes import Shapes

_CLOSE_UPS = 6


def inspect(
    inputs: Inputs,
    reference: Source | None,
    evidence: Evidence,
    findings: Mapping[str, Finding],
    to_diagnose: Sequence[str],
    dataset: str,
    *,
    for_map: bool,
    readers: Sequence[Callable[[MarkedRows], None]],
    attributes: bool,
) -> Inspection:
    """`to_diagnose` names the checks whose breach is to be explained.

    `readers` are given every row, with its other columns if `attributes` asks for them.
    """
    options, batch = inputs.options, evidence.batch
    found, rows_read = Inspection(LocalPlane.of(evidence.reference)), 0
    markers = {name: finding.marker for name, finding in findings.items() if finding.marker}
    conditions = [*{c for some in evidence.conditions.values() for c in some if batch[c].count}]
    marking = (check for check in checks.installed() if check.name in markers)
    attributes = attributes or any(
        m.reads_attributes and m is not SUMMARIES
        for check in marking
        for m in (*check.measures, *conditions)
    )
    with RowOutputs(inputs, dataset, batch) as outputs:
        chunks = inputs.batch.chunks(attributes=attributes, conditions=conditions)
        with closing(chunks):
            for marked in on_all_cores(partial(MarkedRows.of, markers), chunks):
                found.add(marked)
                outputs.add(marked)
                for read in readers:
                    read(marked)
                rows_read += len(marked.rows)
        if rows_read != batch.rows and options.lists_rows:
            raise CouldNotCheck("the batch changed while it was being checked")
        outputs.finish(findings)

    for name, finding in findings.items():
        for absent in finding.absent:
            found.offences.add_absent(name, absent)
        if finding.between_rows:
            found.offences.add_between_rows(name, finding.between_rows)
    if for_map:
        found.close_ups = _with_neighbours(inputs.batch, found, findings, batch.rows)
    reference_rows = evidence.reference.rows if evidence.reference else 0
    if found.plane and reference and (to_diagnose or for_map):
        found.reference = _sample(reference, found.plane.crs, reference_rows)
    if to_diagnose and rows_read == batch.rows:
        case = diagnosis.Case(
            groups=sorted(found.groups.values(), key=lambda group: -group.count),
            expected=expected_crs(evidence),
            expected_by_user=evidence.expected_crs is not None,
            plane=found.plane,
            reference=found.reference,
            reference_features=reference_rows,
            features=batch.rows,
            snapshot=evidence.load == "snapshot",
            extent_breached=any(name != "crs" for name in to_diagnose),
            breach=_breach(found, findings, to_diagnose),
            shift=_shift(evidence),
            target=fix_target(inputs, batch),
        )
        try:
            found.diagnosis = diagnosis.diagnose(case)
        except Exception as error:  # the verdict stands without it, and must not be lost
            warnings.warn(f"the diagnosis failed: {error!r}", RuntimeWarning, stacklevel=1)
    return found


def _breach(found: Inspection, findings: Mapping[str, Finding], names: Sequence[str]) -> Breach:
    """The offenders of the named checks, and the rows that any check has found to be gone."""
    gone = {(name, absent.reason) for name, own in findings.items() for absent in own.absent}
    counts, offences = dict[str, int](), list[Offence]()
    for (name, reason), count in found.offences.counts.most_common():
        if (name in names or (name, reason) in gone) and reason not in counts:
            counts[reason] = count
            offences += found.offences.kept(name, reason)
    return Breach(counts, offences)


def _shift(evidence: Evidence) -> tuple[Crs, Points] | None:
    """An increment is matched with its reference only for this."""
    changes = evidence.changes
    if changes is None and evidence.reference:
        changes = evidence.against(evidence.reference).changes
    return (changes.after.frame, changes.shift.offset) if changes and changes.shift else None


def _with_neighbours(
    source: Source, found: Inspection, findings: Mapping[str, Finding], rows: int
) -> list[tuple[Offence, Objects]]:
    """The offences that are worth a close-up: those that have a faulty spot."""
    chosen = [
        offence
        for offence in found.offences.sample(100, rows)
        if offence.geometry is not None
        and offence.offender.location
        and (offence.check == "validity" or findings[offence.check].between_rows)
    ][:_CLOSE_UPS]
    bounds = shapely.bounds(np.array([offence.geometry for offence in chosen], dtype=object))
    with np.errstate(all="ignore"):
        boxes = np.nan_to_num(
            bounds + (bounds[:, 2:] - bounds[:, :2]).max(axis=1, keepdims=True) * [-1, -1, 1, 1]
        )
    around = {}
    for crs in {offence.crs for offence in chosen}:
        samples = (
            [found.groups[crs].inside, found.groups[crs].outside] if crs in found.groups else []
        )
        shapes = np.concatenate([np.zeros(0, dtype=object), *(sample.shapes for sample in samples)])
        if len(shapes) < sum(sample.count for sample in samples):
            spec = LayerSpec(2 if (shapely.get_dimensions(shapes) == 2).any() else 1, crs)
            zone = Zone.around(boxes)
            chunks = (_within(chunk, zone) for chunk in source.layer(spec).near(zone))
            shapes = Shapes.of(chunks, spec).geometries
        around[crs] = shapely.STRtree(shapes)
    return [
        (offence, around[offence.crs].geometries[around[offence.crs].query(shapely.box(*box))])
        for offence, box in zip(chosen, boxes, strict=True)
    ]


def _within(chunk: Chunk, zone: Zone) -> Chunk:
    """A layer gives its invalid rows wherever they lie."""
    return chunk.geometries_at(np.flatnonzero(zone.touches(assess(chunk).bounds)))


def _sample(source: Source, frame: Crs, features: int) -> FeatureSample:
    sample = FeatureSample()
    with closing(source.chunks(share=min(1.0, SAMPLE_FEATURES / max(features, 1)))) as chunks:
        for rows in on_all_cores(assess, chunks):
            for crs, located in rows.located_by_crs().items():
                if same(crs, frame):
                    sample.add(rows.geometries_at(located))
    return sample


def explained(report: Report, found: Inspection, misplaced: Sequence[str]) -> Report:
    """With the diagnosis, and with the rows of those checks that could name none from the profile."""
    causes = found.diagnosis.causes

    def completed(result: CheckResult) -> CheckResult:
        changes: dict[str, object] = {}
        if causes and causes[0].fix and result.name in misplaced:
            changes["next_step"] = "See whether the likely cause is right, then run its fix."
        if not result.offenders and result.name in found.offences.first:
            counts = {
                reason: n
                for (name, reason), n in found.offences.counts.items()
                if name == result.name
            }
            changes |= {"counts": counts, "offenders": found.offences.first[result.name]}
        return result.model_copy(update=changes)

    return report.model_copy(
        update={"causes": (*causes, *report.causes), "checks": tuple(map(completed, report.checks))}
    )

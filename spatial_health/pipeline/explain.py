"""The second read of a batch: for its diagnosis, its map and its file of offenders."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from spatial_health import checks, diagnosis
from spatial_health.checks.base import Evidence, Finding, Marker
from spatial_health.checks.crs import expected_crs
from spatial_health.common.parallel import on_all_cores
from spatial_health.diagnosis.fixes import target_of
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.sampling import SAMPLE_FEATURES, FeatureSample
from spatial_health.geo.arrays import Mask
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import same
from spatial_health.geo.plane import LocalPlane
from spatial_health.geo.rows import Rows, assess
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.pipeline.inputs import Inputs
from spatial_health.sources import Source


def inspect(
    inputs: Inputs,
    reference: Source | None,
    evidence: Evidence,
    findings: Mapping[str, Finding],
    to_diagnose: Sequence[str],
) -> Inspection:
    """`to_diagnose` names the checks whose breach is to be explained."""
    options, batch = inputs.options, evidence.batch
    found, rows_read = Inspection(LocalPlane.of(evidence.reference)), 0
    marking = [check for check in checks.installed() if findings[check.name].marker]
    markers = [marker for finding in findings.values() if (marker := finding.marker)]
    attributes = any(measure.reads_attributes for check in marking for measure in check.measures)
    with ExitStack() as stack:
        file = None
        if options.offenders:
            from spatial_health.outputs.offender_file import offender_file

            main_crs = batch.groups[0].crs if batch.groups else NO_CRS
            file = stack.enter_context(
                offender_file(Path(options.offenders).expanduser(), main_crs)
            )
        chunks = stack.enter_context(closing(inputs.batch.chunks(attributes=attributes)))
        for rows, reasons, misplaced in on_all_cores(partial(_mark, markers), chunks):
            found.add(rows, reasons, misplaced)
            if file:
                file.add(rows, reasons)
            rows_read += len(rows)
        if rows_read != batch.rows and file:
            raise CouldNotCheck("the batch changed while it was being checked")

    reference_rows = evidence.reference.rows if evidence.reference else 0
    if found.plane and reference and (to_diagnose or options.report):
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
            target=target_of(inputs.batch.storage),
        )
        try:
            found.diagnosis = diagnosis.diagnose(case)
        except Exception as error:  # the verdict stands without it, and must not be lost
            warnings.warn(f"the diagnosis failed: {error!r}", RuntimeWarning, stacklevel=1)
    return found


def _mark(markers: Sequence[Marker], chunk: Chunk) -> tuple[Rows, dict[int, str], Mask]:
    """The rows, why some offend, and which are misplaced. A row gets the first check's reason."""
    rows = assess(chunk)
    reasons: dict[int, str] = {}
    misplaced = np.zeros(len(rows), dtype=bool)
    for mark in (mark for marker in markers for mark in marker(rows)):
        misplaced[mark.indices] |= mark.misplaced
        if mark.offends:
            reasons = dict.fromkeys(mark.indices.tolist(), mark.reason) | reasons
    return rows, reasons, misplaced


def _sample(source: Source, frame: Crs, features: int) -> FeatureSample:
    sample = FeatureSample()
    with closing(source.chunks(share=min(1.0, SAMPLE_FEATURES / max(features, 1)))) as chunks:
        for rows in on_all_cores(assess, chunks):
            for crs, located in rows.located_by_crs().items():
                if same(crs, frame):
                    sample.add(rows.geometries_at(located))
    return sample

"""The second read of a batch: for its diagnosis, its map and its file of offenders."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial

from spatial_health import checks, diagnosis
from spatial_health.checks.base import Evidence, Finding
from spatial_health.checks.crs import expected_crs
from spatial_health.checks.marking import MarkedRows
from spatial_health.common.parallel import on_all_cores
from spatial_health.diagnosis.fixes import target_of
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.sampling import SAMPLE_FEATURES, FeatureSample
from spatial_health.geo.crs import same
from spatial_health.geo.plane import LocalPlane
from spatial_health.geo.rows import assess
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.places import Crs
from spatial_health.pipeline.inputs import Inputs
from spatial_health.pipeline.row_outputs import RowOutputs
from spatial_health.sources import Source


def inspect(
    inputs: Inputs,
    reference: Source | None,
    evidence: Evidence,
    findings: Mapping[str, Finding],
    to_diagnose: Sequence[str],
    dataset: str,
) -> Inspection:
    """`to_diagnose` names the checks whose breach is to be explained."""
    options, batch = inputs.options, evidence.batch
    found, rows_read = Inspection(LocalPlane.of(evidence.reference)), 0
    markers = {name: finding.marker for name, finding in findings.items() if finding.marker}
    conditions = [c for some in evidence.conditions.values() for c in some if batch[c].count]
    marking = (check for check in checks.installed() if check.name in markers)
    attributes = any(
        m.reads_attributes for check in marking for m in (*check.measures, *conditions)
    )
    with RowOutputs(inputs, dataset, batch) as outputs:
        chunks = inputs.batch.chunks(
            attributes=attributes or bool(options.clean_rows), conditions=conditions
        )
        with closing(chunks):
            for marked in on_all_cores(partial(MarkedRows.of, markers), chunks):
                found.add(marked.rows, marked.reasons, marked.misplaced)
                outputs.add(marked)
                rows_read += len(marked.rows)
        if rows_read != batch.rows and options.lists_rows:
            raise CouldNotCheck("the batch changed while it was being checked")
        outputs.finish(findings)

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


def _sample(source: Source, frame: Crs, features: int) -> FeatureSample:
    sample = FeatureSample()
    with closing(source.chunks(share=min(1.0, SAMPLE_FEATURES / max(features, 1)))) as chunks:
        for rows in on_all_cores(assess, chunks):
            for crs, located in rows.located_by_crs().items():
                if same(crs, frame):
                    sample.add(rows.geometries_at(located))
    return sample

"""The pass over a judged batch: for its diagnosis, its map and its file of offenders."""

import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from spatial_health import checks, diagnosis
from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.marking import MarkedRows
from spatial_health.common.parallel import on_all_cores
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.offences import OffenceSample
from spatial_health.diagnosis.sampling import MOST_OUTLINES, Features
from spatial_health.editions.cache import Cache
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.geo.rows import assess
from spatial_health.inputs.opened import Inputs
from spatial_health.inspection import neighbours, row_outputs
from spatial_health.inspection.copies import Copies
from spatial_health.inspection.fix_target import fix_target
from spatial_health.inspection.row_outputs import Reader
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.report import CheckResult, Report
from spatial_health.outputs.detail import FOR_A_PAGE, FOR_THE_LEDGER
from spatial_health.sources.changed import ChangedSource

_MOST_KEPT = 1000
"""The most offenders sampled for one reason."""


def inspect(
    inputs: Inputs,
    evidence: Evidence,
    findings: Mapping[str, Finding],
    to_diagnose: Sequence[str],
    dataset: str,
    *,
    for_map: bool,
    readers: Sequence[Reader],
    attributes: bool,
    from_source: bool,
) -> Inspection:
    """Mark the batch's rows. `to_diagnose` names the checks whose breach needs a cause.

    `readers` are given every row, with its attributes if `attributes` is set. The rows come from
    the edition if it has all that is needed, and `from_source` is not set.
    """
    options, batch = inputs.options, evidence.batch
    listed = (FOR_A_PAGE if options.report else FOR_THE_LEDGER).offenders
    found = Inspection(OffenceSample(min(listed, _MOST_KEPT), findings))
    edition = edition_of(batch)
    if edition and edition.rate < 1 and for_map and batch.rows <= MOST_OUTLINES:
        # The run has kept only a sample, but the map of a small layer has every shape.
        request = checks.request(options.id_column, {}, compares=True)
        edition = edition_of(inputs.measure(inputs.batch, request))
    whole = edition if edition and edition.rate == 1 else None
    with ExitStack() as stack:
        if options.offenders:
            file = row_outputs.to_file(Path(options.offenders), batch, findings)
            readers = [*readers, stack.enter_context(file)]
        if options.offenders_table:
            table = row_outputs.to_table(inputs, dataset, findings)
            readers = [*readers, stack.enter_context(table)]
        chunks = _marked(inputs, evidence, findings, whole, attributes, from_source)
        for marked in stack.enter_context(closing(chunks)):
            for read in (found.add, *readers):
                read(marked)
        is_complete = found.rows == batch.rows
        if options.lists_rows and not is_complete:
            raise CouldNotCheck("the batch changed while it was being checked")

    found.offences.add_findings()
    if edition:
        found.features = Features.by_crs(edition)
    if for_map:
        reference = edition_of(evidence.reference)
        if reference and not (evidence.reference_batch or evidence.recorded.area):
            found.reference = Features.by_crs(reference)
        # A table finds neighbours by its index.
        near = whole if whole and inputs.batch.engine != "postgis" else inputs.batch
        offences = found.offences.sample(listed, batch.rows)
        for own in found.features.values():
            found.neighbours |= neighbours.around(offences, near, own)
    if to_diagnose and edition and is_complete:
        try:
            groups = found.groups.values()
            target = fix_target(inputs, batch)
            case = diagnosis.Case(evidence, to_diagnose, groups, found.offences, target)
            found.diagnosis = diagnosis.diagnose(case)
        except Exception as error:  # the verdict stands without it, and must not be lost
            warnings.warn(f"the diagnosis failed: {error!r}", RuntimeWarning, stacklevel=1)
    return found


def _marked(
    inputs: Inputs,
    evidence: Evidence,
    findings: Mapping[str, Finding],
    whole: Edition | None,
    attributes: bool,
    from_source: bool,
) -> Generator[MarkedRows, None, None]:
    """Every row with its offences. `whole` is the batch's edition, unless that is a sample."""
    options, batch = inputs.options, evidence.batch
    leaves_out = options.clean_rows or options.offenders_table
    # Marking the rows around a topology fault reads every shape, and only the lists need them.
    markers = {
        name: finding.marker
        for name, finding in findings.items()
        if finding.marker and (leaves_out or options.offenders or not finding.between_rows)
    }
    conditions = [*{c for some in evidence.conditions.values() for c in some if batch[c].count}]
    marking = (check for check in checks.installed() if check.name in markers)
    attributes = attributes or any(
        m.reads_attributes and m is not EDITION
        for check in marking
        for m in (*check.measures, *conditions)
    )
    copies = Copies(inputs.batch, evidence, conditions) if leaves_out else None
    from_source |= bool(attributes or conditions or leaves_out or options.offenders or batch.tiles)
    # Rows of several CRSs may alternate, and a chunk of an edition has only one.
    is_kept = whole and not from_source and not np.diff(whole["system"]).any()
    source = ChangedSource(whole, inputs.batch) if whole and is_kept else inputs.batch
    mark = partial(MarkedRows.of, markers, Cache(whole).assess if whole else assess)
    chunks = source.chunks(attributes=attributes or bool(copies), conditions=conditions)
    with closing(chunks):
        for marked in on_all_cores(mark, chunks):
            yield copies.sparing_one(marked) if copies else marked


def explained(report: Report, found: Inspection, misplaced: Sequence[str]) -> Report:
    """Add the diagnosis to the report, and offenders to the checks that had listed none."""
    causes = found.diagnosis.causes

    def completed(result: CheckResult) -> CheckResult:
        changes: dict[str, object] = {}
        if causes and causes[0].fix and result.name in misplaced:
            changes["next_step"] = "See whether the likely cause is right, then run its fix."
        if not result.offenders and result.name in found.offences.first:
            changes["counts"] = found.offences.counts_of(result.name)
            changes["offenders"] = found.offences.first[result.name]
        return result.model_copy(update=changes)

    return report.model_copy(
        update={"causes": (*causes, *report.causes), "checks": tuple(map(completed, report.checks))}
    )

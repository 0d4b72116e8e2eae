"""The pass over a judged batch: for its diagnosis, its map and its file of offenders."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from spatial_health import checks, diagnosis
from spatial_health.checks.base import Finding
from spatial_health.checks.crs import expected_crs
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.marking import MarkedRows
from spatial_health.common.parallel import on_all_cores
from spatial_health.diagnosis.breach import Breach
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.offences import OffenceSample
from spatial_health.diagnosis.pairs import Pairs
from spatial_health.diagnosis.sampling import MOST_OUTLINES, Features
from spatial_health.editions.cache import Cache
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.geo.plane import LocalPlane
from spatial_health.geo.rows import assess
from spatial_health.inputs.opened import Inputs
from spatial_health.inspection import neighbours
from spatial_health.inspection.copies import Copies
from spatial_health.inspection.fix_target import fix_target
from spatial_health.inspection.row_outputs import RowOutputs
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.offences import Offence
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
    readers: Sequence[Callable[[MarkedRows], None]],
    attributes: bool,
    from_source: bool,
) -> Inspection:
    """Mark the batch's rows. `to_diagnose` names the checks whose breach needs a cause.

    `readers` are given every row, with its attributes if `attributes` is set. The rows come from
    the edition if it has all that is needed, and `from_source` is not set.
    """
    options, batch = inputs.options, evidence.batch
    listed, rows_read = (FOR_A_PAGE if options.report else FOR_THE_LEDGER).offenders, 0
    found, edition = Inspection(OffenceSample(min(listed, _MOST_KEPT))), edition_of(batch)
    if edition and edition.rate < 1 and for_map and batch.rows <= MOST_OUTLINES:
        # The run has only glanced at a sample, but the map of a small layer has every shape.
        request = checks.request(options.id_column, {}, compares=True)
        edition = edition_of(inputs.measure(inputs.batch, request))
    whole = edition if edition and edition.rate == 1 else None
    markers = {name: finding.marker for name, finding in findings.items() if finding.marker}
    conditions = [*{c for some in evidence.conditions.values() for c in some if batch[c].count}]
    marking = (check for check in checks.installed() if check.name in markers)
    attributes = attributes or any(
        m.reads_attributes and m is not EDITION
        for check in marking
        for m in (*check.measures, *conditions)
    )
    leaves_out = options.clean_rows or options.offenders_table
    copies = Copies(inputs.batch, evidence, conditions) if leaves_out else None
    from_source |= bool(attributes or conditions or leaves_out or options.offenders or batch.tiles)
    # Rows of several CRSs may alternate, and a chunk of an edition has only one.
    is_kept = whole and not from_source and not np.diff(whole["system"]).any()
    source = ChangedSource(whole, inputs.batch) if whole and is_kept else inputs.batch
    mark = partial(MarkedRows.of, markers, Cache(whole).assess if whole else assess)
    with RowOutputs(inputs, dataset, batch) as outputs:
        chunks = source.chunks(attributes=attributes or bool(copies), conditions=conditions)
        with closing(chunks):
            for marked in on_all_cores(mark, chunks):
                found.add(marked)
                marked = copies.sparing_one(marked) if copies else marked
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
    if to_diagnose and edition and rows_read == batch.rows:
        try:
            found.diagnosis = diagnosis.diagnose(
                _case(inputs, evidence, findings, found, to_diagnose)
            )
        except Exception as error:  # the verdict stands without it, and must not be lost
            warnings.warn(f"the diagnosis failed: {error!r}", RuntimeWarning, stacklevel=1)
    return found


def _case(
    inputs: Inputs,
    evidence: Evidence,
    findings: Mapping[str, Finding],
    found: Inspection,
    names: Sequence[str],
) -> diagnosis.Case:
    reference, changes = evidence.reference, evidence.changes
    if reference and not changes:  # an increment is paired only for this
        changes = evidence.against(reference).changes
    plane, earlier, known = LocalPlane.of(reference), edition_of(reference), None
    # A feed's baseline is the area of many batches, which no one edition shows.
    if plane and earlier and not evidence.recorded.area:
        earlier = (changes.before if changes else earlier).in_crs(plane.crs)
        known = Features(earlier, np.flatnonzero(earlier.placed), plane.crs)
    return diagnosis.Case(
        groups=sorted(found.groups.values(), key=lambda group: -group.count),
        expected=expected_crs(evidence),
        expected_by_user=evidence.declared.expected_crs is not None,
        batch=evidence.batch,
        edition=changes.after.as_read if changes else evidence.batch[EDITION].edition,
        snapshot=evidence.load == "snapshot",
        extent_breached=any(name != "crs" for name in names),
        breach=_breach(found, findings, names),
        plane=plane,
        reference=known,
        reference_features=reference.rows if reference else 0,
        pairs=Pairs(changes) if changes else None,
        target=fix_target(inputs, evidence.batch),
    )


def _breach(found: Inspection, findings: Mapping[str, Finding], names: Sequence[str]) -> Breach:
    """The offenders of the named checks, and the rows that any check has found to be gone."""
    gone = {(name, absent.reason) for name, own in findings.items() for absent in own.absent}
    counts, offences = dict[str, int](), list[Offence]()
    for (name, reason), count in found.offences.counts.most_common():
        if (name in names or (name, reason) in gone) and reason not in counts:
            counts[reason] = count
            offences += found.offences.kept(name, reason)
    return Breach(counts, offences)


def explained(report: Report, found: Inspection, misplaced: Sequence[str]) -> Report:
    """Add the diagnosis to the report, and offenders to the checks that had listed none."""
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

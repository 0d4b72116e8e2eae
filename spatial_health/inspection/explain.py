"""The second read of a batch: for its diagnosis, its map and its file of offenders."""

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
from spatial_health.common.caching import ahead
from spatial_health.common.parallel import on_all_cores
from spatial_health.common.samples import sample_rows
from spatial_health.diagnosis.breach import Breach
from spatial_health.diagnosis.inspection import Inspection
from spatial_health.diagnosis.offences import OffenceSample
from spatial_health.diagnosis.outlines import MOST_ROWS, Outlines
from spatial_health.diagnosis.sampling import SAMPLE_FEATURES
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.geo.arrays import Points
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import same
from spatial_health.geo.plane import LocalPlane
from spatial_health.geo.rows import Rows, assess
from spatial_health.inputs.opened import Inputs
from spatial_health.inspection import neighbours
from spatial_health.inspection.copies import Copies
from spatial_health.inspection.fix_target import fix_target
from spatial_health.inspection.row_outputs import RowOutputs
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.offences import Offence
from spatial_health.model.places import Crs
from spatial_health.model.report import CheckResult, Report
from spatial_health.outputs.detail import FOR_A_PAGE, FOR_THE_LEDGER
from spatial_health.sources import Source

_MOST_KEPT = 1000
"""The most offenders sampled for one reason."""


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
    """Read the batch again. `to_diagnose` names the checks whose breach needs a cause.

    `readers` are given every row, with its attributes if `attributes` is set.
    """
    options, batch = inputs.options, evidence.batch
    listed, rows_read = (FOR_A_PAGE if options.report else FOR_THE_LEDGER).offenders, 0
    found = Inspection(LocalPlane.of(evidence.reference), OffenceSample(min(listed, _MOST_KEPT)))
    # A table finds neighbours by its index. For a file, the edition saves a third read.
    edition = edition_of(batch) if for_map and inputs.batch.engine != "postgis" else None
    edition = edition if edition and edition.rate == 1 else None
    # Meanwhile, compute the fingerprint and load the kept shapes, which a hold needs.
    works: list[Callable[[], object]] = []
    if edition and batch.rows > MOST_ROWS:
        works += [partial(edition.shapes, sample_rows(len(edition)))] * bool(
            edition.dimensions.any()
        )
        works += batch[CHECKSUM].portable if CHECKSUM in batch else ()
    loading = ahead(*works)
    markers = {name: finding.marker for name, finding in findings.items() if finding.marker}
    conditions = [*{c for some in evidence.conditions.values() for c in some if batch[c].count}]
    marking = (check for check in checks.installed() if check.name in markers)
    attributes = attributes or any(
        m.reads_attributes and m is not EDITION
        for check in marking
        for m in (*check.measures, *conditions)
    )
    hashed = bool(to_diagnose and inputs.batch.storage)
    leaves_out = options.clean_rows or options.offenders_table
    copies = Copies(inputs.batch, evidence, conditions) if leaves_out else None
    with RowOutputs(inputs, dataset, batch) as outputs:
        chunks = inputs.batch.chunks(attributes=attributes or bool(copies), conditions=conditions)
        with closing(chunks):
            for marked in on_all_cores(
                partial(MarkedRows.of, markers, _assessing(evidence)), chunks
            ):
                found.add(marked, outlined=for_map and batch.rows <= MOST_ROWS, hashed=hashed)
                marked = copies.sparing_one(marked) if copies else marked
                outputs.add(marked)
                for read in readers:
                    read(marked)
                rows_read += len(marked.rows)
        if rows_read != batch.rows and options.lists_rows:
            raise CouldNotCheck("the batch changed while it was being checked")
        outputs.finish(findings)

    loading.join()  # it must not read from the ledger while this run writes to it
    for name, finding in findings.items():
        for absent in finding.absent:
            found.offences.add_absent(name, absent)
        if finding.between_rows:
            found.offences.add_between_rows(name, finding.between_rows)
    reference_rows = evidence.reference.rows if evidence.reference else 0
    if found.plane and reference and (to_diagnose or for_map):
        found.reference_outlines = Outlines(whole=for_map and reference_rows <= MOST_ROWS)
        _sample(reference, found.plane.crs, reference_rows, found)
    if for_map:
        _add_neighbours(found, found.offences.sample(listed, batch.rows), edition or inputs.batch)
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


def _assessing(evidence: Evidence) -> Callable[[Chunk], Rows]:
    """Reuse the first read's validity results where possible, rather than test each row again."""
    if (edition := edition_of(evidence.batch)) and edition.rate == 1:
        from spatial_health.editions.cache import Cache

        return Cache(edition).assess
    return assess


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
    """The batch's offset from its reference, if any. An increment is matched only for this."""
    changes = evidence.changes
    if changes is None and evidence.reference:
        changes = evidence.against(evidence.reference).changes
    if not changes:
        return None
    from spatial_health.compare.shift import shift_in

    return (changes.after.frame, shift.offset) if (shift := shift_in(changes)) else None


def _add_neighbours(found: Inspection, offences: list[Offence], batch: "Source | Edition") -> None:
    for crs, group in found.groups.items():
        sample = np.concatenate([group.inside.shapes, group.outside.shapes])
        found.neighbours |= neighbours.around(offences, batch, crs, found.outlines[crs], sample)


def _sample(source: Source, frame: Crs, features: int, found: Inspection) -> None:
    with closing(source.chunks(share=min(1.0, SAMPLE_FEATURES / max(features, 1)))) as chunks:
        for rows in on_all_cores(assess, chunks):
            for crs, located in rows.located_by_crs().items():
                if same(crs, frame):
                    found.reference.add(rows, located)
                    found.reference_outlines.add(rows, located)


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

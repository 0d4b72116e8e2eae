"""Collects the clean rows. A held batch has them only if dropping its offenders fixes it."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache

import numpy as np

from spatial_health import checks
from spatial_health.checks import volume
from spatial_health.checks.base import Check, Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.marking import MarkedRows
from spatial_health.common.atomic_write import Draft
from spatial_health.editions.measure import assembled
from spatial_health.geo import wkb
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import assess
from spatial_health.inspection.excusing import Excused
from spatial_health.ledger.entry import Entry
from spatial_health.measures.base import Request
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report
from spatial_health.writing.layer_file import LayerFile

_NOT_MISPLACED = ("grew", "partial")
"""The diagnoses that find no fault with any row's coordinates."""


class CleanRows(ExitStack):
    """Collects clean rows during the second read. For a held batch, it also profiles them."""

    def __init__(
        self,
        draft: Draft,
        evidence: Evidence,
        request: Request,
        excused: Mapping[str, Excused],
        *,
        held: bool,
    ) -> None:
        super().__init__()
        self._draft = draft
        self._evidence = evidence
        self._request = request
        self._held = held
        self._file = self.enter_context(LayerFile())
        self._excused = excused
        self._known = {name: own.finder() for name, own in excused.items() if own.finder}
        # A check's known exceptions are written as clean rows, but left out of its profile.
        self._profiles = {name: Profile() for name in (None, *self._known)}
        self._systems: dict[Crs, None] = {}
        self._mended: set[str] = set()
        self._are_too_few = False
        self._remarks: list[str] = []

    def add(self, marked: MarkedRows) -> None:
        rows = marked.rows
        is_clean = rows.codes > 0
        for _, mark in marked.offences:
            is_clean[mark.indices] &= not mark.left_out
        clean = np.flatnonzero(is_clean)
        self._systems |= {crs: None for crs, own in rows.by_crs.items() if is_clean[own].any()}
        self._file.add(rows.chunk, clean, [*map(wkb.to_iso, rows.chunk.wkb[clean].tolist())])
        for name, profile in self._profiles.items() if self._held else ():
            judged = clean[~self._known[name].among(rows)[0][clean]] if name else clean
            if len(judged):
                measured = self._request.of_rows(assess(rows.chunk.take(judged)))
                self._profiles[name] = profile.merge(measured)

    def add_columns(self, empty: Sequence[Chunk]) -> None:
        """Keep the columns and the CRS of a batch that has no rows."""
        for chunk in empty:
            self._file.add(chunk, np.arange(0), [])
            self._systems = {chunk.crs: None}

    def draft(self, report: Report, findings: Mapping[str, Finding], entry: Entry | None) -> None:
        """Write the draft before the run is recorded, so that a failure leaves no verdict."""
        self._mended = self._mended_checks(report, findings)
        if self._mended and not self._evidence.is_increment and not report.check("volume").holds:
            rest = self._of_clean_rows(None)
            self._are_too_few = checks.evaluate(volume.CHECK, rest, rest.thresholds).is_breach
        if entry:
            self._mended -= entry.held_under_other_options(report)
        if entry or self.may_go_on(report):  # a release may yet let the batch through
            self._remarks = self._file.write(self._draft, self._crs())

    def may_go_on(self, report: Report) -> bool:
        is_held_anew = self._are_too_few and report.verdict.holds
        return not (report.rejection or self._unmended(report) or is_held_anew)

    def remarked_on(self, report: Report) -> Report:
        """Add notes to the final report about the file, or about why none was written."""
        notes = self._remarks
        if report.rejection:
            notes = ["no clean rows were written: the batch is rejected"]
        elif unmended := " and ".join(self._unmended(report)):
            notes = [f"no clean rows were written: leaving out rows does not mend {unmended}"]
        elif not self.may_go_on(report):
            notes = ["no clean rows were written: they are too few to pass the volume check"]
        return report.with_notes(*notes)

    def _unmended(self, report: Report) -> list[str]:
        return [c.name for c in report.checks if c.holds and c.name not in self._mended]

    def _crs(self) -> Crs:
        of_batch = [group.crs for group in self._evidence.batch.groups[:1]] or [NO_CRS]
        crs, *others = self._systems or of_batch
        for other in (other for other in others if not in_frame(other, crs)):
            raise ConfigError(f"the clean rows are in both {crs.label} and {other.label}: set srid")
        return crs

    def _mended_checks(self, report: Report, findings: Mapping[str, Finding]) -> set[str]:
        """The checks that hold the batch but would not hold its clean rows alone."""
        holding = [check for check in checks.installed() if report.check(check.name).holds]
        evidence = self._evidence
        if not holding or evidence.batch.damage or evidence.batch.tiles:
            return set()
        of_clean = cache(self._of_clean_rows)
        # If the whole batch is misplaced, rows that look right do so by chance.
        all_misplaced = any(
            cause.features is None and cause.kind not in _NOT_MISPLACED
            for cause in report.diagnosis
        )

        def is_mended(check: Check, before: Finding) -> bool:
            if before.between_rows:
                return all(fault.to_blame for fault in before.between_rows)
            if evidence.conditions.get(check.name) and not before.marker:
                return False
            rest = of_clean(check.name if check.name in self._known else None)
            after = checks.evaluate(check, rest, evidence.thresholds)
            if before.needs_diagnosis and (all_misplaced or not after.evaluated):
                return False
            return after.waived or not after.is_breach

        return {check.name for check in holding if is_mended(check, findings[check.name])}

    def _of_clean_rows(self, excused: str | None) -> Evidence:
        """The evidence for the clean rows, without the known exceptions of check `excused`."""
        evidence = self._excused[excused].evidence if excused else self._evidence
        clean = self._profiles[excused]
        clean = (clean if clean.states else self._request.of_nothing()).stored_as(
            evidence.batch.stored
        )
        clean = assembled(clean, self._request)
        # Rows that break a condition are already left out, so each condition counts zero.
        conditions = tuple(c for some in evidence.conditions.values() for c in some)
        return evidence.with_batch(clean.merge(Request(conditions).of_nothing()))

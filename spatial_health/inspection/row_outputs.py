"""Writes the offenders file and the offenders table during the second read."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from spatial_health.checks.base import Finding
from spatial_health.checks.marking import MarkedRows
from spatial_health.editions.offenders import offenders_of
from spatial_health.inputs.opened import Inputs
from spatial_health.model.places import NO_CRS
from spatial_health.model.profile import Profile

if TYPE_CHECKING:
    from spatial_health.outputs.offender_file import OffenderFile
    from spatial_health.outputs.offenders_table import OffendersTable


class RowOutputs(ExitStack):
    file: "OffenderFile | None" = None
    table: "OffendersTable | None" = None

    def __init__(self, inputs: Inputs, dataset: str, batch: Profile) -> None:
        super().__init__()
        self.inputs, self.dataset = inputs, dataset
        self.main_crs = batch.groups[0].crs if batch.groups else NO_CRS

    def __enter__(self) -> Self:
        options = self.inputs.options
        if options.offenders:
            from spatial_health.outputs.offender_file import offender_file

            self.file = self.enter_context(
                offender_file(Path(options.offenders).expanduser(), self.main_crs)
            )
        if options.offenders_table:
            from spatial_health.outputs.offenders_table import OffendersTable

            self.table = OffendersTable(options.offenders_table)
        return self

    def add(self, marked: MarkedRows) -> None:
        rows = marked.rows
        if self.file:
            self.file.add(rows, marked.reasons)
        if self.table:
            for check, mark in marked.offences:
                for crs, indices in marked.by_crs(mark.indices):
                    named = [rows.offender(i, mark.reason) for i in indices.tolist()]
                    self.table.add(check, crs, named, left_out=mark.left_out)

    def finish(self, findings: Mapping[str, Finding]) -> None:
        for check, finding in findings.items():
            for absent in finding.absent if self.file or self.table else ():
                crs = absent.edition.frame
                offenders = list(offenders_of(absent.edition, absent.rows, absent.reason))
                if self.file:
                    self.file.add_absent(crs, offenders)
                if self.table:
                    self.table.add(check, crs, offenders, left_out=False)
            if self.file and finding.between_rows:
                self.file.add_between_rows(check, finding.between_rows)
            if self.table and finding.between_rows:
                self.table.add_between_rows(check, finding.between_rows)
        if self.table:
            options, identity = self.inputs.options, self.inputs.batch.identity
            with Inputs(options, self.inputs.caller, writable=True) as own:
                self.table.replace(
                    own.session,
                    dataset=self.dataset,
                    batch_id=options.batch or identity,
                    source=identity,
                )

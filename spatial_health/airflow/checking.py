"""Gets the report for a gate's task: from a new run, or from a recorded one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from spatial_health.airflow import storage
from spatial_health.config.options import Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.commands import Commands
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import Run
from spatial_health.model.errors import printable
from spatial_health.model.report import Report
from spatial_health.pipeline import emit
from spatial_health.pipeline.run import run


@dataclass(frozen=True, kw_only=True)
class Checker:
    options: Options
    caller: Caller
    given: Mapping[str, Any]
    """The options as the DAG has them, where an output may be a path in object storage."""
    storage_conn_id: str | None
    repair_within: float | None
    warn: Callable[[str, str], None]

    @property
    def ledger(self) -> Ledger:
        return Ledger.at(self.options.ledger, self.caller.connect_ledger)

    def check(self) -> Report:
        with storage.uploading(self.options, self.given, self.storage_conn_id) as local:
            report = run(local, self.caller)
            if self._may_repair(report) and self._repair(local):
                report = run(local, self.caller)
        return report

    def recall(self, recorded: Run) -> Report:
        """The report of a recorded run. If it is no longer quarantined, rewrite its HTML page."""
        options, ledger = self.options, self.ledger
        if options.report and not recorded.in_quarantine:
            shown = emit.recalled(ledger, recorded, None, options.show_values)
            others = dict.fromkeys(name for name in OUTPUT_FILES if name != "report")
            only_page = options.model_copy(update=others)
            with storage.uploading(only_page, self.given, self.storage_conn_id) as local:
                emit.write_page(str(local.report), emit.recorded_page(ledger, shown))
        return emit.recalled(ledger, recorded, Commands(options)).report

    def _may_repair(self, report: Report) -> bool:
        """Rejected data is never repaired: its new fingerprint would bypass the rejection."""
        is_one_table = not (self.options.path or report.layers)
        holding = [check.name for check in report.checks if check.holds]
        return is_one_table and holding == ["validity"] and not report.rejection

    def _repair(self, options: Options) -> bool:
        """Whether any row was repaired."""
        if self.repair_within is None:
            return False
        from spatial_health.remedies import repair_table

        with Inputs(options, self.caller, writable=True, needs_geometry=True) as inputs:
            outcome = repair_table.repair(inputs.batch_table, self.repair_within, apply=True)
        for line in outcome.lines():
            self.warn("%s", printable(line))
        return outcome.repaired > 0

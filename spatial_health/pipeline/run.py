"""The entry point of a run: resolves the options, checks the batch and reports the result."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spatial_health.common.atomic_write import Draft
from spatial_health.config import datasets
from spatial_health.config.completeness import require_complete
from spatial_health.config.datasets import file_of, read_datasets
from spatial_health.config.options import Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.editions.measure import without_edition
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.dataset_names import dataset_name
from spatial_health.inputs.opened import Inputs
from spatial_health.inputs.output_guard import outputs_of, require_harmless
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.entry import Entry
from spatial_health.model.errors import ConfigError, Stopped
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.model.timing import Timing
from spatial_health.notify.notifier import Notifier, reporting_refusal
from spatial_health.outputs import telemetry
from spatial_health.outputs.observation import Observation
from spatial_health.pipeline import emit
from spatial_health.pipeline.batch import Batch
from spatial_health.pipeline.driver import Driver
from spatial_health.sources import Source


def resolve_options(given: Mapping[str, Any], caller: Caller) -> Options:
    """Merge `given` over the options of the configured dataset that it names or belongs to."""

    def same_table(options: Options, other: str) -> bool:
        from spatial_health.sources.postgis.catalog import find_relation, relations_named

        with Inputs(options, caller) as inputs:
            label = find_relation(inputs.session, options.table or "").label
            return label in [row.label for row in relations_named(inputs.session, other)]

    with emit.reporting_failure(given.get("report")):
        return datasets.resolve(given, has_data=caller.data is not None, same_table=same_table)


def run(options: Options, caller: Caller) -> Report:
    """Check a batch, record the run if there is a ledger, and write the outputs that are asked for."""
    options = sparing_outputs(options)
    with ExitStack() as stack:
        with reporting_refusal(options, caller):
            require_complete(options, has_data=caller.data is not None)
            require_harmless(outputs_of(options), options)
            stack.enter_context(emit.reporting_failure(options.report))
            emit.remove_earlier_files(options)
            steps = _Run(options, Inputs(options, caller), dataset_name(options, caller.data))
            if options.clean_rows:
                steps.clean_rows = stack.enter_context(Draft(Path(options.clean_rows).expanduser()))
            notifier = Notifier.of(options, caller)
        report = _observed(steps, notifier) if notifier else steps.all()
        if steps.clean_rows:  # publish last, so that a failed run leaves no clean rows
            steps.clean_rows.publish()
        return report


def _observed(steps: "_Run", notifier: Notifier) -> Report:
    options = steps.options
    start = time.time_ns()
    report = None
    failure = None
    try:
        report = steps.all()
        notifier.verdict(steps.dataset, report)
        return report
    except BaseException as error:
        failure = error
        if isinstance(error, Exception):
            notifier.error(steps.dataset, error)
        elif isinstance(error, Stopped):
            notifier.stop(steps.dataset, error)
        raise
    finally:
        source = steps.source
        telemetry.send(
            Observation(
                dataset=steps.dataset,
                batch_id=options.batch,
                engine="postgis" if options.schema else source.engine if source else None,
                whole=Timing(step="run", start=start, end=time.time_ns()),
                steps=steps.timings,
                report=report,
                error=failure,
            )
        )


def sparing_outputs(options: Options) -> Options:
    """Keep an unrecorded run from overwriting the metrics and its dataset's configured outputs."""
    if options.record:
        return options
    name = options.dataset or ""
    configured = read_datasets(file_of(options), name).get(name) if options.config else None
    outputs = *OUTPUT_FILES, "offenders_table"
    shared = [n for n in outputs if getattr(configured, n, None) == getattr(options, n)]
    return options.model_copy(update=dict.fromkeys(["textfile", *shared]))


@dataclass
class _Run:
    options: Options
    inputs: Inputs
    dataset: str
    timings: list[Timing] = field(default_factory=list)
    source: Source | None = None
    """The batch once it is open, unless it is a schema."""
    clean_rows: Draft | None = None
    """None if clean rows were not requested, or once the batch is known to have none."""

    def all(self) -> Report:
        options, inputs = self.options, self.inputs
        if failure := inputs.caller.failure:
            raise failure
        with inputs:
            self.source = None if options.schema else inputs.batch
            entry = self._entry()
            report, page = self._judge(entry)
        report = _without_editions(report if options.show_values else report.without_values())
        emit.write_files(options, self.dataset, report, page, entry.ledger if entry else None)
        return report

    def _entry(self) -> Entry | None:
        options, inputs = self.options, self.inputs
        item, reference = inputs.identity, inputs.reference_identity
        if not (options.ledger or inputs.caller.connect_ledger):
            if options.changes and not reference:
                raise ConfigError("changes needs a reference or a ledger to compare the batch with")
            return None
        ledger = Ledger.at(options.ledger, inputs.caller.connect_ledger)
        entry = Entry.open(ledger, options, inputs.dataset_names(), item, reference)
        self.dataset = entry.dataset
        return entry

    def _judge(self, entry: Entry | None) -> tuple[Report, Scene | None]:
        """The report and its page. The batch's editions are freed on return."""
        driver = Driver(Batch(self.inputs, self.dataset, entry, self.timings), self.clean_rows)
        report = driver.run()
        self.clean_rows = self.clean_rows if driver.clean_rows_may_go_on else None
        return report, driver.batch.scene(lambda run: run.page)


def _without_editions(report: Report) -> Report:
    layers = {name: _without_editions(layer) for name, layer in report.layers.items()}
    return report.model_copy(update={"profile": without_edition(report.profile), "layers": layers})

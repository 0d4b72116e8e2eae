"""The step after the verdict: a layer's diagnosis, maps and offenders."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from spatial_health.editions.measure import edition_of
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.model.timing import timed
from spatial_health.outputs import detail
from spatial_health.outputs.phrases import has_something_to_show
from spatial_health.pipeline.layer_run import LayerRun

# These load shapely, which a plain check does not need.
if TYPE_CHECKING:
    from spatial_health.diagnosis.inspection import Inspection
    from spatial_health.inspection.clean_rows import CleanRows
    from spatial_health.inspection.offending import Offending
    from spatial_health.inspection.row_values import ValueReader


def explain(run: LayerRun, clean: "CleanRows | None", delivery: Sequence[Report]) -> None:
    """`delivery` has the reports of all the layers that share this one's page."""
    _Explaining(run, clean, delivery).add_to_run()


class _Explaining:
    def __init__(
        self, run: LayerRun, clean: "CleanRows | None", delivery: Sequence[Report]
    ) -> None:
        self._run, self._clean, self._delivery = run, clean, delivery
        options, report = run.options, run.report
        self._is_held = report.verdict.holds
        self._is_recorded = bool(run.entry and options.record)
        self._misplaced = [
            c.name for c in report.checks if c.breaches and run.findings[c.name].needs_diagnosis
        ]
        self._diagnoses = options.diagnose and self._is_held and bool(self._misplaced)
        self._is_on_page = bool(options.report) and (not delivery or has_something_to_show(report))
        # The ledger keeps a map of each batch that a person will have to look at.
        self._needs_map = self._is_on_page or (
            options.diagnose and self._is_held and self._is_recorded
        )

    def add_to_run(self) -> None:
        run = self._run
        report = self._run.report
        inspection = None
        offending = None
        wants_examples = self._wants_examples()
        reads_again = self._diagnoses or self._needs_map or run.options.lists_rows
        if wants_examples and self._values.unexplained and not reads_again:
            if run.inputs.batch.engine == "postgis":
                self._values.read_from(run.inputs.batch_table)
            else:
                reads_again = True
        if reads_again and run.inputs.batch.repeatable:
            from spatial_health.inspection.explain import explained

            offending = self._offending() if self._is_held and self._is_recorded else None
            inspection = self._inspect(offending)
            report = explained(report, inspection, self._misplaced)
        page = self._draw(detail.FOR_A_PAGE, report, inspection) if self._is_on_page else None
        kept = self._draw(detail.FOR_THE_LEDGER, report, inspection) if self._keeps_map else None
        if wants_examples or inspection or (self._is_held and edition_of(report.profile)):
            report = self._values.added_to(report, [*filter(None, (page, kept))])
        run.report, run.page, run.kept_map = report, page, kept
        run.offending = offending.all() if offending else None

    def _wants_examples(self) -> bool:
        """Whether rows break the user's rules, and the report is to show their values."""
        options, profile = self._run.options, self._run.report.profile
        conditions = (own for some in self._run.evidence.conditions.values() for own in some)
        is_allowed = bool(options.show_values and options.diagnose and self._is_held)
        return is_allowed and any(profile[own].count for own in conditions)

    @property
    def _keeps_map(self) -> bool:
        """Changes in a passing layer may explain why another layer is held."""
        is_beside_held = any(own.verdict.holds for own in self._delivery)
        is_needed = self._is_held or (is_beside_held and has_something_to_show(self._run.report))
        return self._is_recorded and is_needed

    @cached_property
    def _values(self) -> "ValueReader":
        from spatial_health.inspection.row_values import ValueReader

        return ValueReader(self._run.evidence, self._run.options.label_column)

    def _offending(self) -> "Offending":
        from spatial_health.inspection.offending import Offending

        run = self._run
        assert run.history is not None
        holding = {c.name: run.findings[c.name] for c in run.report.checks if c.holds}
        topology = run.excused.get("topology")
        return Offending(holding, topology.evidence if topology else run.evidence, run.history)

    def _inspect(self, offending: "Offending | None") -> "Inspection":
        from spatial_health.inspection.explain import inspect

        run, values = self._run, self._values
        lists_exceptions = bool(run.excused or (offending and offending.reads_source))
        # An exception for a row with no id or location is identified by its values.
        lacks_places = run.report.profile.bad_rows or not run.report.profile.has_geometry
        needs_values = lacks_places and lists_exceptions
        with timed("inspect rows", run.timings):
            return inspect(
                run.inputs,
                run.evidence,
                run.findings,
                self._misplaced if self._diagnoses else [],
                run.dataset,
                for_map=self._needs_map,
                readers=[reader.add for reader in (self._clean, offending, values) if reader],
                attributes=bool(self._clean or needs_values),
                from_source=lists_exceptions,
            )

    def _draw(self, level: detail.Detail, report: Report, inspection: "Inspection | None") -> Scene:
        from spatial_health.outputs.scenery import scene_of

        run = self._run
        with timed("draw", run.timings):
            return scene_of(
                run.evidence, run.findings, inspection, level.for_layer(report, self._delivery)
            )

"""A batch of one layer, with the same interface to the driver as `Delivery`."""

from contextlib import AbstractContextManager, nullcontext

from spatial_health.checks.evidence import Record
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.entry import Entry
from spatial_health.ledger.series import Series
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.model.timing import Timing
from spatial_health.pipeline.idle_options import idle_options
from spatial_health.pipeline.layer_run import LayerRun


class OneLayer:
    learns_links = has_reference_layers = False

    def __init__(
        self, inputs: Inputs, dataset: str, entry: Entry | None, timings: list[Timing]
    ) -> None:
        self._series, history = Series(dataset), None
        if entry:
            history = entry.history(self._series, uses_baseline=not entry.reference)
        self._run = LayerRun(inputs, dataset, timings, entry, history)
        self.runs = {"the batch": self._run}

    def whole(self) -> Profile:
        return self._run.evidence.batch

    def judging(self, whole: Profile) -> AbstractContextManager[None]:
        return nullcontext()

    def report(self, whole: Profile) -> Report:
        notes = idle_options(self._run.options, [self._run])
        if not whole.has_geometry:
            notes.append("it has no geometry, so it was checked as a plain table")
        return self._run.report.with_notes(*notes)

    def learned(self, whole: Profile) -> dict[Series, tuple[Profile, Record]]:
        return {self._series: self._run.learned()}

    def page(self) -> Scene | None:
        return self._run.page

    def kept_map(self) -> Scene | None:
        return self._run.kept_map

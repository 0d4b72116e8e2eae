"""The layers of a batch, and how their results make up the batch's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from spatial_health.checks.evidence import Record
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.entry import Entry
from spatial_health.ledger.history import History
from spatial_health.ledger.series import Series
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report
from spatial_health.model.scene import Scene
from spatial_health.model.timing import Timing
from spatial_health.pipeline.idle_options import idle_options
from spatial_health.pipeline.layer_run import LayerRun


@dataclass
class Batch(ABC):
    """What the driver runs: `OneLayer`, or a `Delivery` of several."""

    inputs: Inputs
    dataset: str
    entry: Entry | None
    timings: list[Timing]

    @property
    @abstractmethod
    def runs(self) -> dict[str, LayerRun]:
        """By the layer's name."""

    @property
    def learns_links(self) -> bool:
        return False

    @abstractmethod
    def profile(self) -> Profile:
        """Of the whole batch, once its layers are measured."""

    def judging(self, whole: Profile) -> AbstractContextManager[Sequence[str] | None]:
        """Wrap the judging of the layers. A delivery yields the names of its expected layers."""
        return nullcontext()

    @abstractmethod
    def report(self, whole: Profile) -> Report:
        """Of the whole batch, once its layers are judged."""

    @abstractmethod
    def learned(self, whole: Profile) -> dict[Series, tuple[Profile, Record]]:
        """What later runs learn from this one, if it is accepted."""

    @abstractmethod
    def scene(self, of_layer: Callable[[LayerRun], Scene | None]) -> Scene | None:
        """The layers' maps together."""


class OneLayer(Batch):
    """A batch whose results are those of its only layer."""

    @cached_property
    def _only(self) -> LayerRun:
        entry = self.entry
        series = Series(self.dataset)
        history = History(entry, series, uses_baseline=not entry.reference) if entry else None
        return LayerRun(self.inputs, self.dataset, self.timings, history)

    @property
    def runs(self) -> dict[str, LayerRun]:
        return {"the batch": self._only}

    def profile(self) -> Profile:
        return self._only.evidence.batch

    def report(self, whole: Profile) -> Report:
        notes = [*idle_options(self.inputs.options, [self._only])]
        if not whole.has_geometry:
            notes.append("it has no geometry, so it was checked as a plain table")
        return self._only.report.with_notes(*notes)

    def learned(self, whole: Profile) -> dict[Series, tuple[Profile, Record]]:
        return {Series(self.dataset): self._only.learned()}

    def scene(self, of_layer: Callable[[LayerRun], Scene | None]) -> Scene | None:
        return of_layer(self._only)

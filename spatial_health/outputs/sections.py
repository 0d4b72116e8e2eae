"""The part of a page that is about one layer: its maps, its changed rows and its offenders."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spatial_health.model.offences import Offence
from spatial_health.model.report import CheckResult, Report
from spatial_health.model.scene import Scene
from spatial_health.outputs.trends import Chart

_LEGEND = {
    "batch": "batch",
    "reference": "reference",
    "region": "region",
    "linked": "the other layer",
    "gone": "gone",
    "new": "new",
    "moved": "moved",
    "edited": "edited",
    "between": "overlap, gap or undershoot",
}


@dataclass(frozen=True)
class Section:
    report: Report
    scene: Scene
    charts: Sequence[Chart]
    name: str = ""
    anchor: str = ""
    """The prefix of its element ids. This and `name` are empty unless it is a layer of a delivery."""

    @property
    def legend(self) -> dict[str, str]:
        styles = {drawing.style for each in self.scene.maps for drawing in each.drawings}
        return {style: name for style, name in _LEGEND.items() if style in styles}

    @cached_property
    def pinned(self) -> set[int]:
        """The indices of the offenders that are on the map."""
        return {pin.number for each in self.scene.maps[:1] for pin in each.pins}

    @cached_property
    def drawn(self) -> set[int]:
        """The indices of the changed rows that are on the map."""
        return {row for each in self.scene.maps[:1] for own in each.drawings for row in own.rows}

    @property
    def offenders(self) -> list[tuple[CheckResult, list[tuple[int, Offence]]]]:
        return [(c, listed) for c in self.report.worst_first if (listed := self._listed(c))]

    def _listed(self, check: CheckResult) -> list[tuple[int, Offence]]:
        """The check's (index, offence) pairs from the scene, or else from the report with index -1."""
        own = [(n, row) for n, row in enumerate(self.scene.offenders) if row.check == check.name]
        return own or [(-1, Offence(check=check.name, offender=row)) for row in check.offenders]

    @property
    def maps(self) -> list[dict[str, Any]]:
        """The maps as JSON data for the page's script."""
        return [
            {**each.model_dump(), "views": list(each.views.items())}
            for each in [*self.scene.maps, *self.scene.close_ups]
        ]

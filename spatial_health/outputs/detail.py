"""The size budgets of a scene."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from spatial_health.model.report import Report
from spatial_health.outputs.phrases import has_something_to_show


@dataclass(frozen=True)
class Detail:
    vertices: int
    """The vertex budget for the batch, and again for the reference."""
    near: int
    """The vertex budget for the offenders' neighbours."""
    offenders: int
    changed: int
    """Rows that are gone, new, moved or edited."""
    close_ups: int

    @property
    def dots(self) -> int:
        """How many rows stand for a layer that is too large to outline."""
        return self.vertices // 3

    def for_layer(self, layer: Report, delivery: Sequence[Report]) -> "Detail":
        """One layer's budget. Held layers share a full one; if any is held, the others share half."""
        held = sum(own.verdict.holds for own in delivery)
        others = sum(map(has_something_to_show, delivery)) - held
        parts = max(1, held if layer.verdict.holds else others * (2 if held else 1))
        least = asdict(_LEAST)
        return Detail(**{what: max(n // parts, least[what]) for what, n in asdict(self).items()})


_LEAST = Detail(vertices=300, near=300, offenders=10, changed=20, close_ups=0)
FOR_A_PAGE = Detail(vertices=120_000, near=120_000, offenders=2000, changed=5000, close_ups=6)
FOR_THE_LEDGER = Detail(vertices=4500, near=10_000, offenders=400, changed=1000, close_ups=6)

"""What a repair did, or would do, to a table or a file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from spatial_health.common.wording import plural

_WHY = {
    "no_coordinates": "it has no usable coordinates",
    "collapses": "nothing of it would be left",
    "spherical": "it is too large to repair on the plane",
    "loses_measures": "it would lose its M values",
    "special": "curves and surfaces are not repaired",
    "type": "it would become a {new_type}, which the column does not take",
    "area": "its area would change by {area_change:.1%}, past --max-area-change",
}


@dataclass
class Outcome:
    subject: str
    applied: bool
    by_reason: Counter[str] = field(default_factory=Counter)
    left: list[str] = field(default_factory=list)
    next_step: str | None = None

    def add(self, row_id: str | None, reason: str, left_for: str | None, **details: object) -> None:
        if left_for is None:
            self.by_reason[reason] += 1
        else:
            self.left.append(f"{row_id or '?'} ({reason}): {_WHY[left_for].format(**details)}")

    @property
    def repaired(self) -> int:
        return self.by_reason.total()

    def lines(self) -> Iterator[str]:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.by_reason.most_common())
        verb = "Repaired" if self.applied else "Would repair"
        yield f"{verb} {plural(self.repaired, 'row')} of {self.subject}" + (
            f": {reasons}." if reasons else "."
        )
        if self.left:
            yield f"Left as they are: {plural(len(self.left), 'row')}."
        yield from (f"  {line}" for line in self.left)
        if self.next_step:
            yield self.next_step

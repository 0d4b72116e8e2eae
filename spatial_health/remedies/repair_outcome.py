"""What a repair did, or would do, to a table or a file."""

from collections import Counter
from dataclasses import dataclass, field

from spatial_health.common.wording import plural
from spatial_health.remedies.repair_geometry import Left


@dataclass
class Outcome:
    subject: str
    applied: bool
    by_reason: Counter[str] = field(default_factory=Counter)
    left: list[str] = field(default_factory=list)
    next_step: str = ""

    def add(self, row_id: str | None, reason: str, result: bytes | Left) -> None:
        if isinstance(result, Left):
            self.left.append(f"  {row_id or '?'} ({reason}): {result.why}")
        else:
            self.by_reason[reason] += 1

    @property
    def repaired(self) -> int:
        return self.by_reason.total()

    def lines(self) -> list[str]:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.by_reason.most_common())
        verb = "Repaired" if self.applied else "Would repair"
        summary = f"{verb} {plural(self.repaired, 'row')} of {self.subject}"
        lines = [f"{summary}: {reasons}." if reasons else f"{summary}."]
        if self.left:
            lines += [f"Left as they are: {plural(len(self.left), 'row')}.", *self.left]
        return [*lines, self.next_step] if self.next_step else lines

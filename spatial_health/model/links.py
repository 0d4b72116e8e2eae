"""A rule between the rows of two layers."""

from dataclasses import dataclass
from typing import Literal

from spatial_health.model.errors import redact


@dataclass(frozen=True, kw_only=True)
class Link:
    kind: Literal["references", "within", "disjoint"]
    other: str
    """A layer, a table or a file, as the options name it."""
    column: str | None = None
    other_column: str | None = None
    """With `column`, what pairs the rows. Without them, their places do."""
    where: str | None = None
    """SQL that picks the rows of the other table."""
    learned: bool = False
    """Whether nobody stated it, and it only held before."""

    @property
    def is_spatial(self) -> bool:
        return self.kind != "references"

    @property
    def key(self) -> str:
        """Names it among the links of its layer, in whichever case a format writes its names."""
        parts = self.kind, self.column, redact(self.other.partition("?")[0]), self.other_column
        return " ".join(["link", *filter(None, parts)]).casefold()

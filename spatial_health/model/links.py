"""A rule between the rows of two layers."""

import json
from dataclasses import dataclass
from typing import Literal

from spatial_health.model.errors import redact

_PREFIX = "link "


@dataclass(frozen=True, kw_only=True)
class Link:
    kind: Literal["references", "within", "disjoint"]
    other: str
    """A layer, a table or a file, as the options name it."""
    column: str | None = None
    other_column: str | None = None
    """With `column`, what pairs the rows. Without it their places do, and `column` leaves to this
    link only the rows that have no value there."""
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
        other = redact(self.other.partition("?")[0])
        return _PREFIX + json.dumps(
            [
                part and part.casefold()
                for part in (self.kind, other, self.column, self.other_column)
            ]
        )

    @classmethod
    def learned_from(cls, key: str) -> "Link | None":
        """None if it is the key of some other number."""
        if not key.startswith(_PREFIX):
            return None
        kind, other, column, theirs = json.loads(key.removeprefix(_PREFIX))
        return cls(kind=kind, other=other, column=column, other_column=theirs, learned=True)

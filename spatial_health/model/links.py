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
    """The join key in `other`. If None, the join is spatial and covers only rows with a null `column`."""
    where: str | None = None
    """A SQL filter on the other table."""
    learned: bool = False
    """Whether it was inferred from earlier batches rather than declared."""

    @property
    def is_spatial(self) -> bool:
        return self.kind != "references"

    @property
    def key(self) -> str:
        """Its id among the links of its layer. Case-insensitive, because formats change the case of names."""
        other = redact(self.other.partition("?")[0])
        return _PREFIX + json.dumps(
            [
                part and part.casefold()
                for part in (self.kind, other, self.column, self.other_column)
            ]
        )

    @classmethod
    def learned_from(cls, key: str) -> "Link | None":
        """The learned link with this `key`, or None if the key is not a link's."""
        if not key.startswith(_PREFIX):
            return None
        kind, other, column, theirs = json.loads(key.removeprefix(_PREFIX))
        return cls(kind=kind, other=other, column=column, other_column=theirs, learned=True)

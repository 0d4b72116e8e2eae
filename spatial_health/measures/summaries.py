"""A summary of each row: its id, its centre, a few numbers of its shape, and hashes of its values.

Past `Request.most_rows`, only the rows with the least hashes are kept: of their id, or else of their
place. Those are the same rows in every edition, thread and Spark partition.
"""

import base64
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, Field, field_serializer, field_validator

from spatial_health.common.caching import cached
from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.model.base import State
from spatial_health.model.profile import Profile
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

EXACT_ROWS = 2_500_000
"""Up to this many, every row is compared."""
ROWS_FOR_A_GLANCE = 20_000
"""With nothing to compare with and no limit, repeats only warn, and this many are enough."""


class Summaries(State):
    model_config = ConfigDict(ignored_types=(cached,))

    rows: int = 0
    """How many they were drawn from."""
    most_rows: int = 0
    drawn: float = 1
    """The share of all hashes that every one of `parts` has."""
    id_column: str | None = None
    values: Mapping[str, tuple[Any, ...]] = Field(default={}, exclude=True)
    """By column, tables of its distinct values, if they were asked for."""
    parts: tuple[Any, ...] = ()
    """Arrow tables, as `summary_table` describes them, or the bytes that they are stored as."""

    @field_serializer("parts", when_used="json")
    def _as_text(self, parts: tuple[Any, ...]) -> list[str]:
        return [base64.b64encode(self.packed).decode()] if parts else []

    @field_validator("parts")
    @classmethod
    def _as_bytes(cls, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(base64.b64decode(part) if isinstance(part, str) else part for part in parts)

    @property
    def rate(self) -> float:
        """The share of the rows that is summarised. 1 if it is all of them."""
        return min(self.drawn, self.most_rows / self.rows) if self.rows else 1

    @cached
    def table(self) -> Any:
        from spatial_health.measures import summary_table

        whole = summary_table.joined(self.parts)
        if self._is_one_piece:
            return whole
        return summary_table.thinned(whole, self.rate, keyed=self.id_column is not None)

    @property
    def _is_one_piece(self) -> bool:
        return len(self.parts) == 1 and self.drawn == self.rate

    @cached
    def columns(self) -> Any:
        """Like `table`, to be read by column. One that is stored is unpacked only when it is read."""
        from spatial_health.measures import summary_table

        is_stored = self._is_one_piece and isinstance(self.parts[0], bytes)
        return summary_table.PackedTable(self.parts[0]) if is_stored else self.table

    @cached
    def packed(self) -> bytes:
        """As the ledger keeps it."""
        from spatial_health.measures import summary_table

        return summary_table.packed(self.table)

    def in_one_piece(self) -> "Summaries":
        """Once all rows are in. NumPy then reads the columns without a copy."""
        from spatial_health.common.parallel import on_all_cores

        joined = on_all_cores(self.distinct, self.values)
        values = {name: (own,) for name, own in zip(self.values, joined, strict=True)}
        return self.with_table(self.table.combine_chunks()).changed(values=values)

    def distinct(self, column: str) -> Any:
        from spatial_health.measures import distinct

        if column not in self._distinct:
            self._distinct[column] = distinct.joined(self.values[column])
        return self._distinct[column]

    @cached
    def _distinct(self) -> dict[str, Any]:
        return {}

    def merge(self, other: "Summaries") -> "Summaries":
        from spatial_health.measures import distinct

        names = {*self.values, *other.values}
        values = {name: self.values.get(name, ()) + other.values.get(name, ()) for name in names}
        for name, parts in values.items():
            if sum(map(len, parts)) > 2 * distinct.MOST_VALUES:
                values[name] = (distinct.joined(parts),)
        both = Summaries(
            rows=self.rows + other.rows,
            most_rows=max(self.most_rows, other.most_rows),
            drawn=min(self.drawn, other.drawn),
            id_column=self.id_column or other.id_column,
            values=values,
            parts=self.parts + other.parts,
        )
        # Thinning copies every row, so it waits until there is much to gain.
        return (
            both.with_table(both.table)
            if sum(map(len, both.parts)) > 1.5 * both.most_rows
            else both
        )

    def with_table(self, table: Any) -> "Summaries":
        return self.changed(drawn=self.rate, parts=(table,))

    def changed(self, **fields: Any) -> "Summaries":
        """`model_copy` would carry the cached table over."""
        return Summaries(**{name: getattr(self, name) for name in Summaries.model_fields} | fields)


class _Summarise(Measure[Summaries]):
    """A table's are not a part of its scan: `sources/postgis/summaries.py` streams them."""

    name, state, reads_attributes = "summaries", Summaries, True

    def of_rows(self, rows: "Rows", request: Request) -> Summaries:
        from spatial_health.measures import summary_table

        return summary_table.of_rows(rows, request)

    def of_tile(self, tile: Tile, request: Request) -> Summaries:
        import pyarrow as pa

        found = self.of_footprint(tile, request)
        at, content = (
            found.table.schema.get_field_index("values"),
            [tile.checksum % 2**64] * len(found.table),
        )
        return found.with_table(
            found.table.set_column(at, "values", pa.array(content, pa.uint64()))
        )

    def query(self, table: Table) -> Query:
        raise NotImplementedError

    def of_groups(self, groups: Sequence[Group], table: Table) -> Summaries:
        raise NotImplementedError


SUMMARIES = _Summarise()


def has_summaries(profile: Profile) -> bool:
    return SUMMARIES in profile and bool(profile[SUMMARIES].parts)


def without_summaries(profile: Profile) -> Profile:
    """As a report keeps it."""
    if SUMMARIES not in profile:
        return profile
    own = profile[SUMMARIES].changed(parts=(), values={})
    return Profile(states={**profile.states, SUMMARIES.name: own})

"""Applies a batch of changes to an edition: upserts rows by id and deletes the marked ones."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import arrow, hashing, marks
from spatial_health.common import lazy_polars as pl
from spatial_health.common.caching import cached
from spatial_health.common.names import LOADER_IDS, find_column, same_columns
from spatial_health.editions import cache, columns
from spatial_health.editions.arrays import COLUMN, DELETED
from spatial_health.editions.edition import Edition
from spatial_health.editions.joins import as_ids
from spatial_health.editions.origin import Origin, Patched
from spatial_health.geo.arrays import Indices, Mask
from spatial_health.measures import meaning
from spatial_health.model.errors import ConfigError, suggest


def marked(batch: Edition, deleted: Mapping[str, Sequence[object]], *, is_first: bool) -> Edition:
    """Replace the batch's delete-marker columns with the boolean column `DELETED`.

    A first load may be a full load, which has no marker column.
    """
    goes = np.zeros(len(batch), dtype=bool)
    marking = []
    for name, values in deleted.items():
        if own := find_column(name, batch.schema.names):
            marking.append(own)
            found, wanted = (
                meaning.of(pc.utf8_lower(meaning.as_text(side))).hashes
                for side in (batch.values(own), pa.array([*map(str, values)]))
            )
            goes |= np.isin(found, wanted)
        elif len(batch) and not is_first:
            hint = suggest(name, batch.schema.names)
            raise ConfigError(f"the batch lacks {name!r}, the column in `deleted`; {hint}")
    fields = [field for field in batch.schema if field.name not in marking]
    return Edition(
        batch.description,
        pa.schema([*fields, pa.field(DELETED, pa.bool_())]),
        lambda name: pa.array(goes) if name == COLUMN + DELETED else batch.array(name),
        batch.shapes,
    )


@dataclass(frozen=True)
class Applied:
    edition: Edition
    unknown: Indices
    """The indices of deletes whose id is neither in the base nor upserted by the batch."""
    overruled: int
    """The number of batch rows superseded by a later row with the same id."""
    lacking: dict[str, float]
    """Maps each base column that the batch lacks to its expected non-null count in the upserts."""


def overruled(batch: Edition) -> Mask:
    """A mask of rows superseded by a later row with the same id. All False for unordered tables."""
    ids = as_ids(batch.array("id"), batch.array("id"))[0]
    is_last = (ids.is_last_distinct() | ids.is_null()).to_numpy()
    return np.asarray(~is_last & (batch["position"] >= 0))


def applied(base: Edition, batch: Edition) -> Applied:
    """Apply a `marked` batch to `base` by id. Rows keep their order, and new rows come last."""
    goes = batch.array(COLUMN + DELETED).to_numpy(zero_copy_only=False)
    then, now = as_ids(base.array("id"), batch.array("id"))
    counts = ~overruled(batch)
    is_touched = then.is_in(now.drop_nulls().implode()).fill_null(False).to_numpy()
    touched, stay, come = map(np.flatnonzero, (is_touched, ~is_touched, counts & ~goes))
    earlier = pl.DataFrame({"id": then.gather(touched), "at": touched}).unique("id", keep="first")
    places = pl.DataFrame({"id": now}).join(earlier, "id", "left", maintain_order="left")["at"]
    is_new = places.is_null().to_numpy()
    unknown = goes & is_new & ~now.is_in(now.filter(~goes).implode()).fill_null(False).to_numpy()
    at = places.fill_null(len(base)).to_numpy()[come]
    order = np.argsort(at, kind="stable")
    sources = np.insert(stay, stay.searchsorted(at[order]), len(base) + come[order])
    result = _Result(base, batch, sources)
    lacking = {
        name: len(come) * (1 - base.values(name).null_count / len(base))
        for name in base.attributes
        if len(base) and not result.later_names[name]
    }
    return Applied(result.edition, np.flatnonzero(unknown), int((~counts).sum()), lacking)


class _Result:
    """Builds the merged edition. `sources` has each row's index in concat(base, batch)."""

    def __init__(self, base: Edition, batch: Edition, sources: Indices) -> None:
        self._base, self._batch, self._sources = base, batch, sources
        self._is_new: Mask = sources >= len(base)
        self._systems = [*dict.fromkeys((*base.description.systems, *batch.description.systems))]
        names = [name for name in batch.schema.names if name != DELETED]
        self.later_names = same_columns(base.schema.names, names)
        own = (name for name in batch.attributes if name.casefold() not in LOADER_IDS)
        self._added = [name for name in own if name not in self.later_names.values()]
        if not self._is_new.any():  # a batch of only deletes must not add columns
            self._added = []
        if len(self._systems) > 1:  # chunks are streamed by CRS, so sort the rows to match
            self._sources = sources[np.argsort(self._array("system").to_numpy(), kind="stable")]
            self._is_new = self._sources >= len(base)

    @cached
    def _columns(self) -> tuple[list[pa.Field], list[pa.Array], list[str]]:
        base, batch = self._base, self._batch
        # Drop row-number columns: each file counts from 1, so they would have duplicates.
        kept_fields = [
            f for f in base.schema if not marks.ROW_ID.items() <= (f.metadata or {}).items()
        ]
        then = {f.name: _part(base, f.name) for f in kept_fields}
        now = {name: _part(batch, name) for name in self._added}
        for name, own in self.later_names.items():
            if own and name in then:
                now[name] = _as_type_of(then[name], _part(batch, own))
        return columns.joined([(len(base), then), (len(batch), now)])

    @cached
    def edition(self) -> Edition:
        base, batch, (fields, _, mixed) = self._base, self._batch, self._columns
        own = (base if len(base) else batch).description
        attributes = [*base.description.attributes, *batch.attributes]
        description = own.model_copy(
            update={
                "rows": len(self._sources),
                "all_rows": len(self._sources),
                "systems": tuple(self._systems),
                "is_exact": own.is_exact and batch.description.is_exact,
                "attributes": tuple(field.name for field in fields if field.name in attributes),
                "mixed": tuple({*mixed, *own.mixed}),
            }
        )
        shapes = partial(self._origin.shapes, lambda rows: batch.shapes(self._in_batch[rows]))
        return Edition(description, pa.schema(fields), self._array, shapes, lambda: self._origin)

    @cached
    def _origin(self) -> Origin:
        return Origin(self._base, np.where(self._is_new, -1, self._sources))

    @cached
    def _in_batch(self) -> Indices:
        """For each new or changed row, its index in the batch."""
        return np.asarray(self._sources[self._is_new] - len(self._base))

    def _array(self, name: str) -> Any:
        base = self._base
        batch = self._batch
        rows = len(self._sources)
        if name.startswith(COLUMN):
            fields, both, _ = self._columns
            return both[[COLUMN + field.name for field in fields].index(name)].take(self._sources)
        if name == "position":
            return pa.array(np.arange(rows))
        if name == "file":
            return pa.nulls(rows, pa.string())
        if name == "row_key":
            return pa.array(self._row_keys())
        if name == "id":
            both = [side.to_arrow() for side in as_ids(base.array(name), batch.array(name))]
        elif name == "system":
            both = [
                pa.array([*map(self._systems.index, e.description.systems)], pa.int32()).take(
                    e[name]
                )
                for e in (base, batch)
            ]
        else:
            return Patched(self._origin, name, batch.array(name, self._in_batch))
        return pa.concat_arrays(both).take(self._sources)

    def _row_keys(self) -> hashing.Hashes:
        """Reuse the keys of unchanged rows, unless the schema has changed."""
        base, own = self._base, self.edition
        is_alike = [(f.name, f.type) for f in base.schema] == [(f.name, f.type) for f in own.schema]
        keys = np.append(base["row_key"], self._batch["row_key"])[self._sources]
        rows = np.flatnonzero(self._is_new | (not is_alike))
        values = {name: own.array(COLUMN + name, rows) for name in own.attributes}
        keys[rows] = cache.row_keys(own["shape_key", rows], values)
        return keys


def _part(edition: Edition, name: str) -> columns.Part:
    own = edition.schema.field(name).metadata or {}
    own = {**own, **marks.MIXED} if name in edition.description.mixed else own
    return columns.Part(edition.array(COLUMN + name), own, edition.description.untyped)


def _as_type_of(earlier: columns.Part, later: columns.Part) -> columns.Part:
    """Cast untyped values, such as CSV text, to the earlier type, as a loader would."""
    values = later.values
    if (later.untyped or earlier.untyped) and not earlier.is_empty:
        with suppress(pa.ArrowException):
            if arrow.is_text(values) and not arrow.is_text(earlier.values):
                values = pc.if_else(pc.equal(values, ""), None, values)
            return columns.Part(values.cast(earlier.values.type), earlier.marks, earlier.untyped)
    return later


def empty_like(batch: Edition) -> Edition:
    """An empty edition with the batch's schema, to apply a first load to."""
    none = batch.take(np.zeros(0, dtype=np.intp), all_rows=0)
    schema = pa.schema([field for field in batch.schema if field.name != DELETED])
    return Edition(none.description, schema, none.array, none.shapes)

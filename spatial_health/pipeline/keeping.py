"""Keeps the rows of an accepted batch, so that they can be exported and compared later."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.common import marks
from spatial_health.common.names import find_column, is_private
from spatial_health.editions import packing
from spatial_health.editions.edition import Description, Edition
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import attribute_names
from spatial_health.ledger.baselines import part_of
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.entry import Entry, Overtaken
from spatial_health.ledger.kept_editions import KeptEditions, NewEdition
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.profile import Profile
from spatial_health.model.report import Report
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.writing.columns import Part, joined, parts_of

MOST_ROWS, MOST_BYTES = 5_000_000, 900 << 20
"""Of one layer. It is in memory with its parent, and a database takes no piece of over 1 GB."""


class _TooLarge(Exception):
    pass


@dataclass
class Keeping:
    """Reads the editions before the run is recorded, and stores them in its transaction."""

    entry: Entry
    layers: Mapping[str, LayerRun]
    """By the name that each is stored under."""
    editions: Collection[NewEdition] = ()

    def prepare(self, report: Report) -> Report:
        """Gives the report with what a person should know of its copy."""
        options = self.entry.options
        if not (options.keep_editions and self.entry.would_accept(report)):
            return report
        part, notes = str(part_of(self.entry.item, options.batch or self.entry.item)), []
        editions = []
        for name, layer in self.layers.items():
            if layer.report.profile.tiles or not layer.inputs.batch.repeatable:
                notes.append("no edition is kept of tiles or of a Spark frame")
                continue
            try:
                editions.append(self._packed(name, part, _read(layer)))
            except _TooLarge:
                size = f"{MOST_ROWS:,} rows or {MOST_BYTES >> 20} MB"
                notes.append(f"no edition is kept of {layer.report.source}, which has over {size}")
        with self.entry.ledger.reading() as sql:
            if editions and not KeptEditions(sql, self.entry.dataset).listed():
                where = self.entry.ledger.editions_place
                notes.append(f"a copy of each accepted edition is kept from now on, in {where}")
        self.editions = editions
        return report.with_notes(*notes)

    def _packed(self, layer: str, part: str, edition: Edition) -> NewEdition:
        with self.entry.ledger.reading() as sql:
            kept = KeptEditions(sql, self.entry.dataset)
            parent = (row := kept.latest(layer, part)) and kept.load(row)
        try:
            packed = packing.pack(edition, parent)
        except pa.ArrowNotImplementedError as error:
            raise ConfigError(
                f"Parquet has no place for a column ({error}): name it in private_columns"
            ) from None
        return NewEdition(layer, part, None if packed.is_whole else row.run_id, packed)

    def store(self, sql: Transaction, accepted_run: int | None) -> None:
        kept, keep = KeptEditions(sql, self.entry.dataset), self.entry.options.keep_editions
        if accepted_run and self.editions:
            if not kept.has_parents_of([*self.editions]):
                raise Overtaken
            kept.add(accepted_run, [*self.editions])
        kept.remove_columns(self._is_private)
        if keep is not None:
            kept.prune(keep)

    def _is_private(self, layer: str, column: str) -> bool:
        options = self.layers[layer].options if layer in self.layers else self.entry.options
        return is_private(column, options.private_columns, options.id_column)


def _read(layer: LayerRun) -> Edition:
    options = layer.options
    if layer.report.features > MOST_ROWS:
        raise _TooLarge
    with closing(layer.inputs.batch.chunks(attributes=True)) as chunks:
        return edition_of(chunks, options.private_columns, options.id_column, layer.report.profile)


def edition_of(
    chunks: Iterable[Chunk], private: Collection[str], key: str | None, profile: Profile
) -> Edition:
    """`profile` is that of the same rows."""
    systems: dict[Crs, int] = {}
    attributes: dict[str, None] = {}
    facts: dict[str, Any] = {}
    shapes, numbers, parts, size = [], [], list[tuple[int, dict[str, Part]]](), 0
    for chunk in chunks:
        own = parts_of(chunk, np.arange(len(chunk)))
        own = {
            name: part
            for name, part in own.items()
            if not is_private(name.removeprefix(marks.SPARE_NAME), private, key)
        }
        parts.append((len(chunk), own))
        shapes.append(chunk.arrow_wkb.cast(pa.large_binary()))
        numbers.append(np.full(len(chunk), systems.setdefault(chunk.crs, len(systems)), np.int32))
        compared = (n for n in attribute_names(chunk) if n not in chunk.generated_columns)
        attributes |= dict.fromkeys(compared)
        facts = {"spherical": chunk.spherical, "epoch": chunk.epoch, "untyped": chunk.untyped}
        size += shapes[-1].nbytes + sum(part.values.nbytes for part in own.values())
        if size > MOST_BYTES:
            raise _TooLarge
    fields, arrays = joined(parts)
    columns = {field.name: array for field, array in zip(fields, arrays, strict=True)}
    id_column = find_column(key, list(columns))
    return Edition(
        Description(
            systems=tuple(systems),
            frame=profile.frame or NO_CRS,
            has_geometry=profile.has_geometry,
            id_column=id_column,
            attributes=tuple(name for name in columns if name in attributes or name == id_column),
            **facts,
        ),
        pa.schema(fields),
        columns,
        pa.chunked_array(shapes, pa.large_binary()).combine_chunks(),
        pa.chunked_array(numbers, pa.int32()).combine_chunks(),
    )

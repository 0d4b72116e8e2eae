"""Reads every row of a batch into memory, with each value as it is stored."""

from collections.abc import Collection, Iterable
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.common import marks
from spatial_health.common.names import find_column, is_private
from spatial_health.editions.edition import Description, Edition
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import attribute_names
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.profile import Profile
from spatial_health.pipeline.inputs import Inputs
from spatial_health.writing.columns import Part, joined, parts_of

MOST_ROWS, MOST_BYTES = 5_000_000, 900 << 20
"""Of one layer. It is in memory with its parent, and a database takes no piece of over 1 GB."""


class TooLarge(Exception):
    """Says which limit it is over."""


def read(inputs: Inputs, profile: Profile) -> Edition:
    """`profile` is that of the batch. Its private columns are left out."""
    if profile.features > MOST_ROWS:
        raise TooLarge(f"{MOST_ROWS:,} rows")
    with closing(inputs.batch.chunks(attributes=True)) as chunks:
        return _joined(chunks, inputs.options.private_columns, inputs.options.id_column, profile)


def _joined(
    chunks: Iterable[Chunk], private: Collection[str], key: str | None, profile: Profile
) -> Edition:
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
            raise TooLarge(f"{MOST_BYTES >> 20} MB")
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

"""Builds a `Part` from each chunk of rows, then assembles the parts into an edition."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.common import marks
from spatial_health.common.names import find_column
from spatial_health.editions import cache, columns, facts, sampling
from spatial_health.editions.arrays import COLUMN, Description
from spatial_health.editions.edition import Edition
from spatial_health.editions.gathered import Gathered
from spatial_health.editions.origin import Origin, Patched
from spatial_health.geo.arrays import Indices, Points
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import Rows
from spatial_health.measures import meaning
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.profile import Profile


@dataclass(frozen=True, kw_only=True)
class Part:
    """One chunk of an edition. It omits the shapes and facts of rows found in the cache."""

    description: Description
    rate: float
    file: str | None
    ids: Any
    arrays: Mapping[str, Any]
    """Per-row numpy arrays (see `ARRAYS`). `cached_row` is an index in the cache, or -1."""
    centres: Points
    """Used only for sampling by location. Has shape (n, 0) if every row has an id to sample by."""
    values: Mapping[str, columns.Part]
    facts: Mapping[str, Any]
    shapes: Any
    seed: Any
    """The hash seed for the shapes, from `cache.seed_of`."""

    def __len__(self) -> int:
        return len(self.ids)

    def downsampled(self, rate: float) -> "Part":
        if rate >= self.rate:
            return self
        ids = self.ids if self.description.id_column else None
        kept = sampling.is_sampled(ids, self.centres, rate)
        if kept.all():
            return replace(self, rate=rate)
        own = kept[self.arrays["cached_row"] < 0]
        return replace(
            self,
            rate=rate,
            ids=self.ids.filter(kept),
            arrays={name: array[kept] for name, array in self.arrays.items()},
            centres=self.centres[kept],
            values={n: replace(v, values=v.values.filter(kept)) for n, v in self.values.items()},
            facts={name: array[own] for name, array in self.facts.items()},
            shapes=self.shapes.filter(own),
        )

    def after(self, rows: int) -> "Part":
        """A copy with its row positions offset by `rows`."""
        return replace(self, arrays={**self.arrays, "position": self.arrays["position"] + rows})


def of_rows(rows: Rows, request: Request) -> Gathered:
    if not len(rows):
        return Gathered()
    chunk = rows.chunk
    first = rows.chunk.row(0)
    key = find_column(request.id_column, list(rows.columns))
    if not (key or chunk.has_geometry):  # no id or location to hash for sampling
        request = replace(request, most_rows=sys.maxsize, most_bytes=sys.maxsize)
    # The rows seen so far give an upper bound on the final sampling rate.
    rate = min(1, request.most_rows / max(request.rows_known, first.position + len(rows)))
    at = rows.indices
    in_table = chunk.row_keys is not None
    if rate < request.sampled_rate:
        at = at[sampling.is_sampled(rows.columns[key] if key else None, rows.centres, rate)]
    cached_rows = np.full(len(at), -1) if chunk.cached_rows is None else chunk.cached_rows[at]
    systems = list({**rows.by_crs, chunk.crs: None})
    numbers = np.zeros(len(rows), np.int32)
    for number, own in enumerate(rows.by_crs.values()):
        numbers[own] = number
    is_summed = CHECKSUM in request.measures and not in_table
    arrays = {
        "position": np.full(len(at), -1) if in_table else first.position + at,
        "system": numbers[at],
        "cached_row": cached_rows.astype(np.int32),
        "checksum": chunk.checksums[at] if is_summed else np.zeros(len(at), np.uint32),
        **({"row_key": chunk.row_keys[at]} if in_table else {}),
    }
    if request.compares or request.cache or in_table:  # else defer it: hashing imports Polars
        arrays["shape_key"] = cache.shape_keys(chunk, at)
    values, is_exact = _values(chunk, at)
    values = {n: own for n, own in values.items() if request.keeps(n.lstrip(marks.SPARE_NAME))}
    ids = _as_ids(rows.columns[key].take(at) if key and not in_table else rows.labels(at))
    part = Part(
        description=Description(
            systems=tuple(systems),
            spherical=chunk.spherical,
            epoch=chunk.epoch,
            untyped=chunk.untyped,
            is_exact=is_exact,
            id_column=key,
            attributes=tuple(n for n in rows.attribute_names if n not in chunk.generated_columns),
        ),
        rate=rate,
        file=first.file,
        ids=ids,
        arrays=arrays,
        centres=np.zeros((len(at), 0)) if key and not ids.null_count else rows.centres.take(at, 0),
        values=values,
        seed=cache.seed_of(chunk),
        facts=facts.of_rows(rows, at[cached_rows < 0]),
        shapes=chunk.arrow_wkb.take(at[cached_rows < 0]).cast(pa.large_binary()),
    )
    # Estimate the size from vertex counts, so that it does not depend on the cache.
    size = 16 * int(rows.vertices.sum())
    size += sum(own.values.nbytes for own in values.values()) * len(rows) // max(len(at), 1)
    limits = {"most_rows": request.most_rows, "most_bytes": request.most_bytes}
    whole = round(len(rows) / request.sampled_rate), round(size / request.sampled_rate)
    return Gathered(rows=whole[0], size=whole[1], parts=(part,), **limits)


def _values(chunk: Chunk, at: Indices) -> tuple[dict[str, columns.Part], bool]:
    """Returns (columns, is_exact). `is_exact` is False if some text cannot be decoded."""
    try:
        return columns.parts_of(chunk, at), True
    except ConfigError:
        return columns.parts_of(replace(chunk, originals=None), at), False


def _as_ids(ids: Any) -> Any:
    """Keep integer ids as integers, since converting them to text is slow."""
    return ids.cast(pa.int64()) if pa.types.is_signed_integer(ids.type) else meaning.as_ids(ids)


def assembled(gathered: Gathered, profile: Profile, request: Request) -> Edition:
    rate = gathered.rate_of(profile.rows)
    parts: list[Part] = [part.downsampled(rate) for part in gathered.parts]
    fields, values, mixed = columns.joined([(len(part), part.values) for part in parts])
    named = {name for part in parts for name in part.description.attributes}
    key = next((part.description.id_column for part in parts if part.description.id_column), None)
    systems = list(dict.fromkeys(crs for part in parts for crs in part.description.systems))
    description = (parts[0].description if parts else Description()).model_copy(
        update={
            "rows": sum(map(len, parts)),
            "all_rows": profile.rows,
            "rate": rate if parts else 1,
            "systems": tuple(systems),
            "frame": profile.frame or next((group.crs for group in profile.groups), NO_CRS),
            "has_geometry": profile.has_geometry,
            "of_tiles": bool(profile.tiles),
            "format": profile.format,
            "is_exact": all(part.description.is_exact for part in parts),
            "id_column": key,
            "attributes": tuple(f.name for f in fields if f.name in named or f.name == key),
            "mixed": tuple(mixed),
        }
    )
    arrays = {COLUMN + field.name: own for field, own in zip(fields, values, strict=True)}
    arrays |= _of_every_row(parts, systems)
    own = _OwnRows(parts, request.cache and request.cache.edition, description, arrays)
    edition = Edition(description, pa.schema(fields), own.array, own.shapes, lambda: own.origin)
    if "id" not in edition.stored_arrays:
        del arrays["id"]
    if description.rate == 1 and edition["invalid"].sum() != profile.bad_rows:
        # PostGIS counted a different number of invalid rows, so these facts must not be reused.
        arrays["reusable"] = pa.array(np.zeros(description.rows, np.uint8))
    return edition


def _of_every_row(parts: list[Part], systems: list[Crs]) -> dict[str, Any]:
    def joined(name: str, kind: str) -> Any:
        return pa.array(np.concatenate([np.zeros(0, kind), *(p.arrays[name] for p in parts)]))

    ids = [part.ids for part in parts]
    kind = pa.int64() if all(own.type == pa.int64() for own in ids) else pa.large_string()
    numbers = (
        np.array([*map(systems.index, part.description.systems)], np.int32)[part.arrays["system"]]
        for part in parts
    )
    files = [pa.repeat(pa.scalar(part.file, pa.string()), len(part)) for part in parts]
    found = {
        "id": pa.chunked_array([own.cast(kind) for own in ids], kind).combine_chunks(),
        "file": pa.chunked_array(files, pa.string()).combine_chunks(),
        "system": pa.array(np.concatenate([np.zeros(0, np.int32), *numbers])),
        "position": joined("position", "i8"),
        "checksum": joined("checksum", "u4"),
    }
    for name in ("shape_key", "row_key"):
        if all(name in part.arrays for part in parts):
            found[name] = joined(name, "u8")
    return found


class _OwnRows:
    """Supplies an edition's arrays. Cached rows take shapes and facts from the earlier edition."""

    def __init__(
        self, parts: list[Part], earlier: Edition | None, of: Description, arrays: dict[str, Any]
    ) -> None:
        self._description, self._arrays = of, arrays
        self._facts = [part.facts for part in parts]
        self._shapes, self._seeds = [p.shapes for p in parts], [p.seed for p in parts]
        cached_rows = np.concatenate(
            [np.zeros(0, np.int32), *(p.arrays["cached_row"] for p in parts)]
        )
        self.origin = Origin(earlier, cached_rows) if earlier and (cached_rows >= 0).any() else None

    def array(self, name: str) -> Any:
        if name in facts.TYPES and name not in self._arrays:
            none = np.zeros(0, facts.TYPES[name])
            own = pa.array(np.concatenate([none, *(part[name] for part in self._facts)]))
            return Patched(self.origin, name, own) if self.origin else own
        if name == "shape_key" and name not in self._arrays:
            return pa.array(np.concatenate([*map(cache.of_shapes, self._shapes, self._seeds)]))
        if name == "row_key" and name not in self._arrays:
            values = {own: self._arrays[COLUMN + own] for own in self._description.attributes}
            return pa.array(cache.row_keys(self.array("shape_key").to_numpy(), values))
        return self._arrays.get(name)

    def shapes(self, rows: Indices) -> Any:
        own = partial(columns.taken, self._shapes)
        return self.origin.shapes(own, rows) if self.origin else own(rows)

"""A Spark DataFrame of WKB. Executors profile their partitions, and only profiles come back."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import pyarrow as pa

from spatial_health.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.profile import Profile, Row, merge_profiles
from spatial_health.sources import MAX_CHUNK_ROWS, Extras
from spatial_health.sources.files import geoarrow
from spatial_health.sources.files.base import Reading, ReadOptions, position_label, require_column
from spatial_health.sources.geometry.profiler import profile_chunk

_NAME = "the Spark DataFrame"
_Row = TypeVar("_Row", bound=Row | None)


def profile_frame(frame: Any, options: ReadOptions, extras: Extras) -> Profile:
    types = dict(frame.dtypes)
    binary = [name for name, kind in types.items() if kind == "binary"]
    wanted = options.geometry_column or (binary[0] if len(binary) == 1 else "geometry")
    if types[name := require_column(wanted, frame.columns, _NAME)] != "binary":
        raise ConfigError(
            f"column {name!r} of {_NAME} is {types[name]}: select it as WKB, with ST_AsBinary"
        )
    id_column = options.choose_id_column(frame.columns, _NAME)
    quoted = ["`" + column.replace("`", "``") + "`" for column in filter(None, (name, id_column))]
    work = _PartitionProfiler(options, extras, name, id_column)
    try:
        # Spark collects partitions in order, which is the order of the rows.
        results = frame.select(*quoted).mapInArrow(work, "profile string").collect()
    except Exception as error:  # Spark, Py4J and Spark Connect each have their own
        raise CouldNotCheck(f"the Spark job failed: {first_line(error)[:200]}") from None

    whole = Profile()
    for (text,) in results:
        whole = whole.merge(_after(whole.features, Profile.model_validate_json(text)))
    return whole


@dataclass(frozen=True)
class _PartitionProfiler:
    options: ReadOptions
    extras: Extras
    column: str
    id_column: str | None

    def __call__(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        reading = Reading(Path(), _NAME, self.options)
        column = geoarrow.bare_column(self.options, self.column, "wkb")
        parts = (
            b.slice(start, MAX_CHUNK_ROWS)
            for b in batches
            for start in range(0, len(b), MAX_CHUNK_ROWS)
        )
        chunks = (geoarrow.to_chunk(reading, part, column, self.id_column) for part in parts)
        profile = merge_profiles(profile_chunk(chunk, self.extras) for chunk in chunks)
        yield pa.record_batch({"profile": [profile.model_dump_json()]})


def _after(rows: int, profile: Profile) -> Profile:
    """A partition's profile, with its rows numbered on from those before it."""

    def moved(row: _Row) -> _Row:
        if row is None:
            return row
        numbered = row.id == position_label(row.position)
        changes = {
            "position": rows + row.position,
            "id": position_label(rows + row.position) if numbered else row.id,
        }
        return cast(_Row, row.model_copy(update=changes))

    groups = [
        g.model_copy(update={"first": moved(g.first), "first_beyond": moved(g.first_beyond)})
        for g in profile.groups
    ]
    return profile.model_copy(
        update={"groups": tuple(groups), "offenders": tuple(map(moved, profile.offenders))}
    )

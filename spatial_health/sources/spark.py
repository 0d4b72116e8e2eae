"""A Spark DataFrame of WKB. Executors profile their partitions and send the edition's rows."""

import pickle
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from spatial_health.editions.gathered import Gathered
from spatial_health.editions.measure import EDITION
from spatial_health.geo.chunk import Chunk
from spatial_health.measures.base import Request
from spatial_health.measures.condition import Condition
from spatial_health.measures.values import Unique
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.model.profile import Profile, Stored, merge_profiles
from spatial_health.model.rows import Row, position_label
from spatial_health.sources.local import LocalSource, evaluate_with
from spatial_health.sources.reading import Reading, ReadOptions, require_column
from spatial_health.sources.vector import geoarrow

_NAME = "the Spark DataFrame"
# Each key comes to the driver as 16 bytes, and Spark refuses results of over 1 GB by default.
MOST_KEYS = 60_000_000
_NOT_IN_ARROW = ("udt", "geometry", "geography", "vector", "variant")


@dataclass
class SparkSource(LocalSource):
    frame: Any
    options: ReadOptions
    _rows: int = 0

    engine, label, repeatable = "spark", "DataFrame", False
    stored = Stored(format=label)

    def measure(self, request: Request) -> Profile:
        types = dict(self.frame.dtypes)
        name = self._geometry_column()
        reading = Reading(Path(), _NAME, replace(self.options, attributes=request.reads_attributes))
        id_column = reading.id_column_among(self.frame.columns)
        wanted = [name, *filter(None, [id_column])]
        if request.reads_attributes:
            wanted = [
                column for column, kind in types.items() if not kind.startswith(_NOT_IN_ARROW)
            ]
        quoted = ["`" + column.replace("`", "``") + "`" for column in wanted]
        try:
            request = replace(request, cache=None)
            if EDITION in request.measures:  # so that partitions share one sampling rate
                request = replace(request, rows_known=self.frame.count())
            work = partial(_profile_partition, reading, request, name, id_column)
            profiles = self.frame.select(*quoted).mapInArrow(work, "profile binary")
            whole = request.of_nothing()
            for (pickled,) in _in_order(profiles, are_large=request.compares):
                if isinstance(part := pickle.loads(pickled), ConfigError):
                    raise part
                whole = whole.merge(_renumbered(part, whole.features))
        except ConfigError:
            raise
        except Exception as error:  # Spark, Py4J and Spark Connect raise different types
            raise CouldNotCheck(f"the Spark job failed: {first_line(error)[:200]}") from None
        self._rows = whole.features or self._rows
        return whole

    def evaluate(self, conditions: Sequence[Condition]) -> Profile:
        if self._rows * sum(isinstance(c, Unique) for c in conditions) > MOST_KEYS:
            raise ConfigError(
                f"on Spark, unique takes up to {MOST_KEYS:,} keys: check the written files"
            )
        return evaluate_with(self.measure, conditions)

    def chunks(
        self, *, attributes: bool = False, conditions: Sequence[Condition] = ()
    ) -> Generator[Chunk, None, None]:
        raise ConfigError(f"the rows of {_NAME} cannot be read again")

    def _geometry_column(self) -> str:
        types = dict(self.frame.dtypes)
        binary = [name for name, kind in types.items() if kind == "binary"]
        wanted = self.options.geometry_column or (binary[0] if len(binary) == 1 else "geometry")
        if types[name := require_column(wanted, self.frame.columns, _NAME)] != "binary":
            raise ConfigError(
                f"column {name!r} of {_NAME} is {types[name]}: select it as WKB, with ST_AsBinary"
            )
        return name


def _profile_partition(
    reading: Reading,
    request: Request,
    name: str,
    id_column: str | None,
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Runs on an executor. Yields the pickled profile or error."""
    result: Profile | ConfigError
    column = geoarrow.bare_column(reading.options, name, "wkb")
    chunks = geoarrow.chunks(replace(reading, rows_read=0), filter(len, batches), column, id_column)
    try:
        result = merge_profiles(map(request.of_chunk, chunks))
    except ConfigError as error:  # or Spark would retry, then bury the message
        result = error
    yield pa.record_batch({"profile": [pickle.dumps(result)]})


def _in_order(profiles: Any, *, are_large: bool) -> Iterator[Any]:
    """Yield the profiles in partition order: large ones one at a time, as Spark limits result size."""
    if not are_large:
        yield from profiles.collect()
        return
    try:
        profiles.persist().count()
        yield from profiles.toLocalIterator()
    finally:
        profiles.unpersist()


def _renumbered(value: Any, rows_before: int) -> Any:
    """Recursively offset the row positions in a partition's profile by `rows_before`."""
    if isinstance(value, Row):
        position = rows_before + value.position
        numbered = value.id == position_label(value.position)
        return value.model_copy(
            update={"position": position, "id": position_label(position) if numbered else value.id}
        )
    if isinstance(value, Gathered):
        return value.model_copy(update={"parts": tuple(p.after(rows_before) for p in value.parts)})
    if isinstance(value, BaseModel):
        return value.model_copy(update=_renumbered(dict(value), rows_before))
    if isinstance(value, dict):
        return {key: _renumbered(part, rows_before) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(_renumbered(part, rows_before) for part in value)
    return value

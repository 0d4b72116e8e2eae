"""GeoParquet, and Parquet with its own geometry types."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from spatial_health.geo import crs as crs_tools
from spatial_health.geo.chunk import Chunk
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.sources import reading as limits
from spatial_health.sources.reading import NotSpatial, Reading, chunk_rows, find_name
from spatial_health.sources.vector import csv_layout, geoarrow
from spatial_health.sources.vector.geoarrow import GeometryColumn

_DEFAULT_CRS = "OGC:CRS84"  # what an absent `crs` means; a null one means unknown


def read(reading: Reading) -> Iterator[Chunk]:
    try:
        file = pq.ParquetFile(
            reading.path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        )
    except (OSError, pa.ArrowException) as error:
        raise CouldNotCheck(f"{reading.name} does not open: {first_line(error)}") from None
    with file:
        declared, primary = declared_columns(reading, file)
        stored = file.schema_arrow.names
        partition = {n: value for n, value in reading.partition.items() if not find_name(n, stored)}
        try:
            column = geoarrow.choose_column(reading, file.schema_arrow, declared, primary)
        except ConfigError as error:
            if not (isinstance(error, NotSpatial) and reading.options.may_be_table):
                if declared or not _is_look_up(file):
                    raise
                raise NotSpatial(str(error), [*stored, *partition]) from None
            column = GeometryColumn("\0", "wkb")
            reading.has_geometry = False
        id_column = reading.id_column_among([*stored, *partition])
        reading.rows_declared = file.metadata.num_rows
        is_all_needed = reading.options.attributes or not reading.has_geometry
        needed = None if is_all_needed else [column.name, *filter(None, [id_column])]

        def chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[Chunk]:
            whole = (_with_constants(batch, partition) for batch in batches)
            return geoarrow.chunks(reading, whole, column, id_column)

        if not reading.rows_declared:
            yield from chunks(geoarrow.or_empty((), file.schema_arrow))
        for number in range(file.num_row_groups):
            try:
                rows = _rows_at_once(reading, file, number, column.name)
                yield from chunks(file.iter_batches(rows, row_groups=[number], columns=needed))
            except (OSError, pa.ArrowException) as error:
                reading.damaged(f"cannot be read in row group {number}: {first_line(error)}")


def _is_look_up(file: pq.ParquetFile) -> bool:
    """Judged as a CSV is. Binary and nested columns may be geometry, which text would not show."""
    if any(pa.types.is_nested(own) or "binary" in str(own) for own in file.schema_arrow.types):
        return False
    try:
        first = islice(file.iter_batches(100), 1)
        cells = [
            own.cast(pa.string()).fill_null("").to_pylist()
            for rows in first
            for own in rows.columns
        ]
    except (OSError, ValueError, pa.ArrowException):
        return False
    return csv_layout.is_look_up(file.schema_arrow.names, zip(*cells, strict=True))


def _with_constants(batch: pa.RecordBatch, values: Mapping[str, object]) -> pa.RecordBatch:
    for name, value in values.items():
        batch = batch.append_column(name, pa.repeat(value, len(batch)))
    return batch


def _rows_at_once(reading: Reading, file: pq.ParquetFile, number: int, column: str) -> int:
    group = file.metadata.row_group(number)
    if not reading.has_geometry:
        return chunk_rows(group.total_byte_size, group.num_rows)
    leaves = (group.column(i) for i in range(group.num_columns))
    size = sum(
        leaf.total_uncompressed_size
        for leaf in leaves
        if f"{leaf.path_in_schema}.".startswith(f"{column}.")
    )
    if size > limits.MAX_GEOMETRY_BYTES * max(group.num_rows, 1):
        raise limits.too_large(reading.name)
    size = group.total_byte_size if reading.options.attributes else size
    # Dictionary encoding stores a repeated geometry once, so the size may be far too low.
    with pq.ParquetFile(
        reading.path, metadata=file.metadata, buffer_size=1 << 16, pre_buffer=False
    ) as own:
        first = next(own.iter_batches(1, row_groups=[number], columns=[column]), None)
    first_bytes = geoarrow.plain(first.column(0)).nbytes if first else 0
    return chunk_rows(max(size, first_bytes * group.num_rows), group.num_rows)


def declared_columns(
    reading: Reading, file: pq.ParquetFile
) -> tuple[dict[str, GeometryColumn], str | None]:
    """The file's geometry columns, and which of them is the primary one."""
    keys = file.metadata.metadata or {}
    try:
        columns = geoarrow.tagged_columns(file.schema_arrow)
        for leaf in file.schema:
            stated = json.loads(leaf.logical_type.to_json())
            if stated["Type"] in ("Geometry", "Geography"):
                crs = _parquet_crs(stated, keys)
                edges = "spherical" if stated["Type"] == "Geography" else None
                columns[leaf.path] = GeometryColumn(leaf.path, "wkb", crs, edges)
        geo = json.loads(keys.get(b"geo", b'{"columns": {}}'))
        for name, stated in geo["columns"].items():
            crs = stated.get("crs", _DEFAULT_CRS)
            edges = stated.get("edges")
            epoch = float(stated["epoch"]) if stated.get("epoch") else None
            covering = (stated.get("covering") or {}).get("bbox", {}).get("xmin", [None])[0]
            columns[name] = GeometryColumn(name, stated["encoding"], crs, edges, epoch, covering)
        return columns, geo.get("primary_column")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ConfigError(f"{reading.name} has malformed geo metadata: {error!r}") from None


def _parquet_crs(logical_type: dict[str, Any], keys: dict[bytes, bytes]) -> str | None:
    scheme, _, value = (crs := str(logical_type.get("crs") or _DEFAULT_CRS)).partition(":")
    if scheme == "projjson":
        return keys[value.encode()].decode()
    if scheme == "srid":
        return None if value == "0" else crs_tools.from_srid(int(value)).definition or crs
    return crs

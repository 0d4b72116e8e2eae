"""Splits CSV text into blocks of rows, as columns of text.

Arrow parses a block in which every line is one full row. It knows nothing of short rows, comments
or line numbers, so any other block goes to the standard library's parser, which is slower.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spatial_health.common import buffers
from spatial_health.common.arrow import null_if_empty
from spatial_health.geo.arrays import Indices
from spatial_health.sources import reading as limits
from spatial_health.sources.reading import Reading
from spatial_health.sources.vector.csv_layout import Layout

_BLOCK_CHARACTERS = 4 << 20


@dataclass(frozen=True)
class Block:
    columns: list[pa.Array]
    """The cells with whitespace trimmed, and null where blank."""
    untrimmed: list[pa.Array]
    lines: Indices
    """The line on which each row ends."""
    too_wide: Sequence[int] = ()
    """The rows that have more cells than the header, so that their cells may have shifted."""


class CsvRows:
    def __init__(self, reading: Reading, file: TextIO, layout: Layout) -> None:
        self._reading, self._file, self._layout = reading, file, layout
        self._width = len(layout.header)
        self._named = max(i for i, name in enumerate(layout.header) if name.strip()) + 1
        self._line = 0
        self._spaced = False
        """Whether a space after a delimiter belongs to the delimiter rather than to the cell."""

    def blocks(self) -> Iterator[Block]:
        header: list[str] = []
        rows = self._parser(_recording(iter(self._next_line, ""), header))
        try:
            for _ in range(self._layout.header_row + 1):
                header.clear()
                next(rows, None)
            names = self._with_spaces(header)[1 : self._named]
            self._spaced = bool(names) and all(name.startswith(" ") for name in names)
            self._line = rows.line_num
            while text := self._file.read(_BLOCK_CHARACTERS):
                text += self._next_line()
                block = self._regular(text) or self._irregular(text)
                if len(block.lines):
                    yield block
        except csv.Error as error:
            self._reading.damaged(f"cannot be read past line {self._line:,}: {error}")

    def _next_line(self) -> str:
        line = self._file.readline(limits.MAX_GEOMETRY_BYTES)
        if len(line) == limits.MAX_GEOMETRY_BYTES:
            raise limits.too_large(self._reading.name)
        return line

    def _parser(self, lines: Iterator[str], *, strict: bool = False) -> Any:
        delimiter = self._layout.delimiter
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def _with_spaces(self, record: list[str]) -> list[str]:
        """Parse a record's lines into cells, keeping their leading spaces."""
        return next(csv.reader(record, delimiter=self._layout.delimiter), [])

    def _untrimmed(self, row: list[str], record: list[str]) -> list[str]:
        """Restore the cells' leading spaces, except those before an opening quote."""
        if self._spaced or not self._reading.options.attributes:
            return row
        if not any(line[0] == " " or f"{self._layout.delimiter} " in line for line in record):
            return row
        whole = self._with_spaces(record)
        if len(whole) != len(row):
            return row
        pairs = zip(whole, row, strict=True)
        return [own if own.lstrip(" ") == cell else cell for own, cell in pairs]

    def _regular(self, text: str) -> Block | None:
        delimiter = self._layout.delimiter
        # Arrow treats a quote after a space as text, and drops a byte order mark.
        spaced = '"' in text and any(
            f"{start} {end}" in text for start in delimiter + "\n" for end in '" '
        )
        if spaced or self._spaced or not text.endswith("\n") or text[0] in " \ufeff":
            return None
        # Append a sentinel row. An unclosed quote swallows it, which shows in the row count.
        data = (text + delimiter.join("-" * self._width) + "\n").encode()
        names = [str(number) for number in range(self._width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(data)
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) - 1
        if "\r" in text and text.count("\r") != text.count("\r\n"):
            return None
        if table.num_rows != count + 1:
            return None
        untrimmed = [column.chunk(0).slice(0, count) for column in table.columns]
        columns = [*map(_trimmed, untrimmed)]
        if all(column.null_count for column in columns):
            blank = reduce(pc.and_, (column.is_null() for column in columns))
            if blank.true_count:
                return None
        first, self._line = self._line + 1, self._line + count
        return Block(columns, untrimmed, np.arange(first, first + count))

    def _irregular(self, text: str) -> Block:
        """Parse with the `csv` module, reading past `text` if it ends in a quoted cell."""
        own_lines = io.StringIO(text, newline="").readlines()
        last_line, exhausted = "", False

        def lines() -> Iterator[str]:
            nonlocal last_line, exhausted
            for last_line in own_lines:
                yield last_line
            while last_line := self._next_line():
                yield last_line
            exhausted = True

        rows: list[list[str]] = []
        start = self._line
        width = self._width
        ends = []
        too_wide = []
        record: list[str] = []
        parser = self._parser(_recording(lines(), record))
        for row in parser:
            row = self._untrimmed(row, record)
            if record[1:] and not exhausted and not self._is_well_quoted(record):
                self._reading.damaged(f"has a stray quote in line {self._line + 1:,}")
            record.clear()
            # A record that ran to the end of the file has an unclosed quote.
            if exhausted:
                self._reading.damaged(f"has a quote that never closes, after line {self._line:,}")
            self._line = start + parser.line_num
            if len(row) < self._named and last_line.strip() and last_line[-1] not in "\r\n":
                self._reading.damaged(f"ends in the middle of line {self._line:,}")
            if self._is_row(row, last_line):
                if len(row) > width and "".join(row[width:]).strip():
                    too_wide.append(len(rows))
                rows.append(row if len(row) == width else (row + [""] * width)[:width])
                ends.append(self._line)
            if parser.line_num >= len(own_lines):
                break
        untrimmed = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
        return Block([*map(_trimmed, untrimmed)], untrimmed, np.array(ends, np.intp), too_wide)

    def _is_well_quoted(self, record: list[str]) -> bool:
        """A stray quote joins lines up to the next quote, which then does not end its cell."""
        lines = (re.sub('" +', '"', line) for line in record)
        try:
            return bool(next(self._parser(lines, strict=True)))
        except csv.Error:
            return False

    def _is_row(self, cells: list[str], line: str) -> bool:
        if "".join(cells).strip():
            # A row may start with #12 or #N/A too, but a comment ends before the geometry does.
            lacks_geometry = len(cells) <= max(self._layout.columns, default=0)
            is_short = lacks_geometry or len(cells) == 1 < self._width
            mark = "# " if cells[1:] else "#"
            return not (is_short and cells[0].lstrip(" ").startswith(mark))
        # In a file with only geometry columns, a row of empty cells is a null geometry.
        only_geometry = self._named == len(self._layout.columns)
        return only_geometry and len(cells) == self._width and bool(line.strip())


def _recording(lines: Iterator[str], seen: list[str]) -> Iterator[str]:
    for line in lines:
        seen.append(line)
        yield line


def _trimmed(cells: pa.Array) -> pa.Array:
    data, edges = buffers.as_bytes(cells)
    ends = data.view(np.int8).take([edges[:-1], edges[1:] - 1], mode="clip") if len(data) else data
    # Trim only if some cell starts or ends with whitespace, or a non-ASCII byte (negative as int8).
    return null_if_empty(pc.utf8_trim_whitespace(cells) if (ends <= ord(" ")).any() else cells)

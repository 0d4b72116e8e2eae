"""The options, state and errors that all file readers share."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from spatial_health.common.names import ID_COLUMNS
from spatial_health.common.wording import first_few
from spatial_health.model.errors import ConfigError, CouldNotCheck, suggest
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.model.profile import Profile
from spatial_health.model.rows import Row, position_label
from spatial_health.sources import CHUNK_BYTES, MAX_CHUNK_ROWS, Progress, no_progress
from spatial_health.sources.paging import Page
from spatial_health.sources.text import UNDECODED, NeededText, shown

# As text, room for 5 million vertices at full precision. As WKB, for 16 million.
MAX_GEOMETRY_BYTES = 256 << 20
# Parsing a vertex takes about 200 bytes, however short its text is.
MAX_TEXT_VERTICES = 5_500_000
GEOMETRY_OPTIONS = ("geometry_column", "x_column", "y_column")

_Found = TypeVar("_Found")


class FirstPasses(ExitStack):
    """What listing the layers has unpacked or surveyed. It is kept, so that no read repeats it."""

    def __init__(self) -> None:
        super().__init__()
        self.by_path: dict[Path, Any] = {}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    layer: str | None = None
    default_layer: str | None = None
    """Used if there are several layers and `layer` is not set."""
    geometry_column: str | None = None
    x_column: str | None = None
    y_column: str | None = None
    guessed: Collection[str] = ()
    """Those of the three options above that were set for other files. If they fail, they go."""
    id_column: str | None = None
    encoding: str | None = None
    default_encoding: str | None = None
    """Used for a file that declares no encoding, if `encoding` is not set."""
    needed_text: NeededText = field(default_factory=NeededText)
    assumed_crs: Crs | None = None
    expected_crs: Crs | None = None
    attributes: bool = False
    """Whether to read the other columns too."""
    may_be_table: bool = False
    """Whether a file that has no geometry is read as a plain table."""
    lists_layers: bool = False
    """Whether the reader of a format with layers only fills in `Reading.layers`."""
    first_passes: FirstPasses = field(default_factory=FirstPasses, compare=False)
    named_layers: Sequence[str] = ()
    """The sheets of a workbook that are layers even if they have no geometry."""
    root: Path | None = None
    """The folder below which Hive partitions count, if the paths to read do not show it."""
    layer_option: str = "--layer"
    """What messages call `layer`. The reference and the boundary each have their own."""

    def reusing(
        self, path: Path, first_pass: Callable[[], AbstractContextManager[_Found]]
    ) -> AbstractContextManager[_Found]:
        """The result that was cached while listing the layers, or else that of `first_pass`."""
        kept = self.first_passes.by_path
        if self.lists_layers and path not in kept:
            kept[path] = self.first_passes.enter_context(first_pass())
        return nullcontext(kept[path]) if path in kept else first_pass()

    def without(self, options: Collection[str]) -> "ReadOptions":
        unset: dict[str, Any] = dict.fromkeys(options)
        return replace(self, **unset)

    def or_assumed(self, declared: Crs) -> Crs:
        return declared if declared != NO_CRS else self.assumed_crs or NO_CRS

    def choose_layer(
        self, layers: Sequence[str], container: str, tables: Sequence[str] = ()
    ) -> str:
        """`tables` have no geometry, and are read only if they are asked for."""
        wanted = self.layer
        every = [*layers, *tables]
        listed = ", ".join(map(repr, every))
        if wanted is None:
            if len(layers) == 1:
                return layers[0]
            if self.default_layer in every:
                return str(self.default_layer)
            advice = f"pick one with {self.layer_option}: {listed}"
            raise ConfigError(f"{container} has {len(every)} layers; {advice}")
        if (found := find_name(wanted, every)) is None:
            raise ConfigError(f"{container} has no layer {wanted!r}; its layers are {listed}")
        return found


def too_large(name: str) -> ConfigError:
    return ConfigError(
        f"{name} has a geometry or a row of over {MAX_GEOMETRY_BYTES >> 20} MB, or of over "
        f"{MAX_TEXT_VERTICES:,} vertices as text, past the limit"
    )


def missing_extra(name: str, error: ImportError, extra: str | None) -> ConfigError:
    package = f"spatial-health[{extra}]" if extra else "spatial-health"
    return ConfigError(f"{name} needs {error.name or 'another package'}: pip install '{package}'")


def does_not_open(name: str, cause: str, *, cut_short: bool) -> ConfigError | CouldNotCheck:
    """A truncated file may still be being written, so its error is retryable. Others are not."""
    return (CouldNotCheck if cut_short else ConfigError)(f"{name} does not open: {cause}")


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    folded = (name for name in names if name.strip().casefold() == wanted.strip().casefold())
    return wanted if wanted in names else next(folded, None)


def require_column(wanted: str, columns: Sequence[str], container: str) -> str:
    if (found := find_name(wanted, columns)) is None:
        raise ConfigError(f"{container} has no column {wanted!r}; {suggest(wanted, columns)}")
    return found


class NotSpatial(ConfigError):
    """The file opens, but has no geometry to read. A folder may have such files beside its data."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = columns
        """Its columns, if it is a sound table with nothing that looks like a location."""


@dataclass
class Reading:
    """One file being read. The reader fills in what it learns."""

    path: Path
    name: str
    """What messages call the file."""
    options: ReadOptions
    one_of_several: bool = False
    partition: Mapping[str, str | int | None] = field(default_factory=dict)
    progress: Progress = no_progress
    rows_read: int = 0
    rows_declared: int | None = None
    damage: list[str] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """Links to more of its data. Each must point to another file of the batch."""
    encoding: str | None = None
    """The encoding used to read it. None means UTF-8."""
    undecoded: set[str] = field(default_factory=set)
    """The columns with bytes that are invalid in that encoding."""
    layers: dict[str, bool] = field(default_factory=dict)
    """The file's layers, and whether each has geometry."""
    layer: str | None = None
    unread: Collection[str] = ()
    """The sheets or feature types that were skipped because they have no geometry."""
    has_geometry: bool = True
    columns: Sequence[str] = ()
    """The names of its columns, if its format states them."""

    def on_progress(self, done: int, total: int | None) -> None:
        self.progress(self.name, done, total)

    def damaged(self, how: str) -> None:
        self.damage.append(f"{self.name} {how}")

    def first_pass(self, survey: Callable[["Reading"], _Found]) -> _Found:
        """`survey(self)`, unless the listing has run it."""
        with self.options.reusing(self.path, lambda: nullcontext(survey(self))) as found:
            return found

    def stops_at(self, layers: Collection[str], tables: Collection[str] = ()) -> bool:
        """Record the file's layers. Return True if the caller wants only that list."""
        self.layers = {name: name in layers for name in (*layers, *tables)}
        return self.options.lists_layers

    def choose_layer(self, layers: Sequence[str]) -> str:
        """The only layer of a file can also be selected by the file's name."""
        is_by_file = len(layers) == 1 and self.options.layer == self.path.stem
        self.layer = layers[0] if is_by_file else self.options.choose_layer(layers, self.name)
        return self.layer

    def finish(self) -> Profile:
        """The file-level damage and notes."""
        if self.rows_read < (self.rows_declared or 0) and not self.damage:
            self.damaged(
                f"has {self.rows_read:,} of the {self.rows_declared:,} rows that it declares"
            )
        columns = first_few([f"'{shown(name)}'" for name in sorted(self.undecoded)])
        note = f"{self._not_decoded} in {columns}: set encoding if it is to be compared or kept"
        return Profile.remarking(damage=self.damage, notes=[note] if self.undecoded else [])

    @property
    def _not_decoded(self) -> str:
        encoding = (self.encoding or "utf-8").removesuffix("-sig").upper()
        return f"{self.name} has text that is not {encoding}"

    def needs_encoding(self, column: str | None, value: str | None = None) -> ConfigError:
        """The error for an undecodable value or, without one, an undecodable column name."""
        where = f"column '{shown(column)}'" if column and value else "the names of its columns"
        # Errors reach the ledger and the notifications, so quote only a little of a value.
        found = re.search(f".?{UNDECODED.pattern}.?", value or "")
        example = found[0] if found else (column or "")[:60]
        return ConfigError(
            f"{self._not_decoded}, such as '{shown(example)}' in {where}: "
            "name its encoding with the option encoding, such as windows-1252"
        )

    def id_column_among(self, columns: Sequence[str]) -> str | None:
        """The column that `id_column` names, or else one with a usual name for an id."""
        self.columns = columns
        for name in filter(UNDECODED.search, columns if self.options.needed_text.names else ()):
            raise self.needs_encoding(name)
        if self.options.id_column:
            return require_column(self.options.id_column, columns, self.name)
        return next(filter(None, (find_name(name, columns) for name in ID_COLUMNS)), None)

    def next_rows(self, count: int, id_at: Callable[[int], object]) -> Callable[[int], Row]:
        """Count `count` more rows as read. Return a function from a chunk index to its `Row`."""
        start = self.rows_read
        file = self.name if self.one_of_several else None
        self.rows_read += count

        def row(index: int) -> Row:
            value = id_at(index)
            label = position_label(start + index) if value in (None, "") else shown(str(value))
            return Row(id=label, file=file, position=start + index)

        return row


def chunk_rows(total_bytes: int, rows: int) -> int:
    """The rows per chunk that keep it under `CHUNK_BYTES`."""
    return max(1, min(MAX_CHUNK_ROWS, CHUNK_BYTES * max(rows, 1) // max(total_bytes, 1)))

"""Lists the batches in a dataset's source, and detects which are new or changed."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spatial_health.common.dates import date_in, month_comes_first
from spatial_health.common.quoting import NO_BATCH_ID
from spatial_health.config.options import Options
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.edition_files import EditionFiles
from spatial_health.inputs.opened import Inputs
from spatial_health.inputs.output_guard import is_among
from spatial_health.ledger.stamps import Known
from spatial_health.sources import formats

if TYPE_CHECKING:
    from spatial_health.sources.postgis.source import TableSource


class FileBatch(EditionFiles):
    """The files of one date."""

    @property
    def key(self) -> str:
        return self.key_of(self.paths[-1]) or ""

    def key_of(self, batch_id: str) -> str | None:
        return date_in(batch_id, month_first=self.month_first)

    def is_new(self, known: Known) -> bool:
        try:
            if stamps := known.stamps.get(self.key):
                return not ({self._listed(), self._touched} & stamps or self._content in stamps)
            # A copy can preserve mtime, but not ctime.
            written = max(max(own.st_mtime, own.st_ctime) for own in self._files.values())
        except OSError:  # the check will report the error
            return True
        if run := known.runs.get(self.key):
            # Another command made that run, and may have read only some of the date's files.
            read = [run.item, *run.item.split(", ")]
            named = (any(is_among(Path(path), own) for own in read) for path in self.paths)
            return written > run.judged_at or (len(self.paths) > 1 and not all(named))
        if known.has_stamps or known.began is None:
            return known.has_stamps
        return self.key > max(known.runs) or written > known.began

    def stamps(self, known: Known, *, is_archive: bool = False) -> list[str]:
        """Hashes to store, so that a later run can tell whether the files have changed.

        An archive batch predates the first run. Only its sizes and mtimes count, so it is never read.
        """
        try:
            if is_archive:
                return [self._listed()]
            is_untouched = self._touched in (stamps := known.stamps.get(self.key, set()))
            return sorted(stamps if is_untouched else [self._touched, self._content])
        except OSError:
            return ["unreadable"]

    @cached_property
    def _files(self) -> dict[Path, os.stat_result]:
        found: list[Path] = []
        for path in map(Path, self.paths):
            sidecars = map(path.with_name, formats.sidecars_read(path.name))
            found += [path, *sorted(path.rglob("*")), *filter(Path.exists, sidecars)]
        return {file: file.stat() for file in found}

    def _listed(self, *more: str) -> str:
        facts = "st_size", "st_mtime_ns", *more
        return _hash(
            [(f.name, *(getattr(own, n) for n in facts)) for f, own in self._files.items()]
        )

    @cached_property
    def _touched(self) -> str:
        return self._listed("st_ctime_ns", "st_ino")

    @cached_property
    def _content(self) -> str:
        def digest(file: Path) -> str:
            with file.open("rb") as opened:
                return hashlib.file_digest(opened, "sha256").hexdigest()

        return _hash([(file.name, digest(file)) for file in self._files if file.is_file()])


@dataclass
class TableBatch:
    """The rows of one batch id, in a table or in the tables of a schema."""

    key: str
    groups: Mapping[str, Any]
    """By table, the row count, checksums and age."""

    @property
    def name(self) -> str:
        return self.key

    def under(self, options: Options) -> Options:
        return options.model_copy(update={"batch_id": self.key})

    def key_of(self, batch_id: str) -> str | None:
        return batch_id

    def is_new(self, known: Known) -> bool:
        if known.stamps.get(self.key) == {*self.stamps(known)}:
            return False
        # Another command may have judged the same rows without saving stamps.
        run = known.runs.get(self.key)
        own = [*self.groups.values()]
        found = [(f"{each.features} {each.geometry or 0}", str(each.content)) for each in own]
        return not run or found != [(run.coordinates, run.content)]

    def stamps(self, known: Known, *, is_archive: bool = False) -> list[str]:
        return [_hash([(n, g.features, g.geometry, g.content) for n, g in self.groups.items()])]


def in_tables(options: Options, caller: Caller) -> list[TableBatch]:
    """The batches, oldest first. Empty if no row has a batch id."""
    from spatial_health.sources.postgis.batches import batches_of

    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    with Inputs(options.model_copy(update={"batch_id": NO_BATCH_ID}), caller) as inputs:
        for table in sorted(_with_batches(inputs), key=lambda table: table.label):
            for group in batches_of(table):
                groups[group.batch_id][table.label] = group
    if not (ids := groups.keys() - {NO_BATCH_ID}):
        return []
    month_first = bool(month_comes_first(ids))
    are_numbered = len({re.sub(r"\d+", "0", batch_id) for batch_id in ids}) == 1

    def order(batch_id: str) -> tuple[bool, str, int, Sequence[int], str]:
        date = date_in(batch_id, month_first=month_first) or ""
        age = 0 if are_numbered else max(group.age for group in groups[batch_id].values())
        return batch_id in ids, date, -age, [*map(int, re.findall(r"\d+", batch_id))], batch_id

    return [TableBatch(batch_id, groups[batch_id]) for batch_id in sorted(groups, key=order)]


def _with_batches(inputs: Inputs) -> "Iterator[TableSource]":
    options = inputs.options
    if options.schema:
        from spatial_health.inputs.layers import Layers

        tables = [layer.batch_table for layer in Layers(inputs).open().values()]
    else:
        has_column = inputs.table(options.table or "", "geometry_column").selection.batch_column
        is_named = "batch_column" in options.model_fields_set
        tables = [inputs.batch_table] if has_column or is_named else []
    return (table for table in tables if table.selection.batch_id)


def _hash(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]

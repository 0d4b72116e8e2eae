"""Storage for accepted editions. It is separate from the run records, with tighter permissions."""

import json
import sqlite3
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from spatial_health.ledger.database import EDITIONS, Ledger
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import CouldNotCheck
from spatial_health.model.report import RowValues

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition
    from spatial_health.editions.packing import Packed
    from spatial_health.editions.stored import Stored

FORMAT = 1
SEED = 0
"""The run id used for the reference that seeded a baseline."""
IsPrivate = Callable[[str, str], bool]
"""Called with a layer name and a column name."""


@dataclass(frozen=True)
class NewEdition:
    layer: str
    part: str
    parent: Any
    """The row of `listed` that this is a delta against. None for a full copy."""
    packed: "Packed"


@dataclass
class KeptEditions:
    """One dataset's editions. Their pieces load lazily, possibly in later transactions."""

    ledger: Ledger
    dataset: str
    _sql: Transaction | None = None
    _listed: list[Any] | None = None
    _stored: "dict[str, Stored]" = field(default_factory=dict)

    def within(self, sql: Transaction) -> "KeptEditions":
        """`sql` must be of a ledger that was opened `with_editions`."""
        if sql is not self._sql:
            self._sql, self._listed = sql, None
        return self

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        """The open one, or else a new one for reading.

        Threads share the open transaction. A second connection would block on its write lock.
        """
        if sql := self._sql:
            with sql.lock:
                if sql.is_open:
                    yield sql
                    return
        with replace(self.ledger, with_editions=True).reading() as sql:
            yield sql

    def _run(self, name: str, /, **values: object) -> list[Any]:
        with self._transaction() as sql:
            return sql(f"editions/{name.format(sql.dialect)}", **values)

    def _if_any(self, name: str, /, **values: object) -> list[Any]:
        """Like `_run`, but does nothing until the tables exist."""
        return self._run(name, **values) if self._run("{}_exists")[0].has_tables else []

    def listed(self) -> list[Any]:
        """Newest first."""
        if self._listed is None:
            self._listed = self._if_any("list", dataset=self.dataset)
        if any(row.format > FORMAT for row in self._listed):
            raise CouldNotCheck("the kept editions are of a newer release: upgrade spatial-health")
        return self._listed

    def find(self, run_id: int, layer: str) -> Any:
        own = (row for row in self.listed() if (row.run_id, row.layer) == (run_id, layer))
        return next(own, None)

    def stored(self, row: Any) -> "Stored":
        """`row` is one of `listed`."""
        from spatial_health.editions.stored import Header, Stored

        if row.id not in self._stored:
            parent = self.stored(self.find(row.parent_id, row.layer)) if row.parent_id else None
            header = Header.model_validate_json(row.header)
            self._stored[row.id] = Stored(header, parent, partial(self._piece, row.id))
        return self._stored[row.id]

    def load(self, row: Any) -> "Edition":
        return self.stored(row).edition

    def _piece(self, edition_id: str, name: str) -> bytes:
        with self._transaction() as sql:
            for row in sql(f"editions/{sql.dialect}_piece_get", id=edition_id, name=name):
                if sql.dialect == "postgres":
                    return row.parquet  # type: ignore[no-any-return]
                with _blob(sql, row.rowid, readonly=True) as blob:
                    return blob.read()
        raise CouldNotCheck("another run has replaced a kept edition that this one was reading")

    def latest(self, layer: str, part: str) -> Any:
        """The parent for this part's next delta. If the part was renamed, the layer's latest."""
        own = [row for row in self.listed() if row.layer == layer and row.run_id != SEED]
        return next((row for row in own if row.part == part), own[0] if own else None)

    def has_parents_of(self, editions: Sequence[NewEdition]) -> bool:
        known = {row.id for row in self.listed()}
        return all(new.parent is None or new.parent.id in known for new in editions)

    def add(self, run_id: int, editions: Sequence[NewEdition]) -> None:
        """Store the editions. A retry keeps its existing one, unless that has no geometries."""
        self._create()
        self.remove_orphans()
        for new in editions:
            if known := self.find(run_id, new.layer):
                if run_id != SEED and self.load(known).description.has_shapes:
                    continue
                self._delete(known)
            self._save(run_id, new.layer, new.part, new.parent and new.parent.run_id, new.packed)

    def keep_values(self, run_id: int, values: RowValues, private: Sequence[str]) -> None:
        """Store a held run's example values. Every run also prunes outdated ones."""
        stated = json.dumps(sorted(private))
        if values:
            self._create()
            self._run("values_save", id=run_id, private=stated, values=values.model_dump_json())
        self._if_any("values_prune", dataset=self.dataset, private=stated)

    def values_of(self, run_id: int) -> RowValues:
        found = self._if_any("values_get", id=run_id)
        return RowValues.model_validate_json(found[0].row_values) if found else RowValues()

    def remove_orphans(self) -> None:
        for orphan in self._if_any("orphans"):
            self._delete(orphan)

    def _create(self) -> None:
        with self._transaction() as sql:
            sql.create_edition_tables()

    def _save(
        self, run_id: int, layer: str, part: str, parent_id: int | None, new: "Packed"
    ) -> None:
        own = uuid.uuid4().hex
        header = new.header.model_dump_json()
        which = {"dataset": self.dataset, "run_id": run_id, "layer": layer, "part": part}
        self._run("save", id=own, **which, parent_id=parent_id, format=FORMAT, header=header)
        for name, parquet in new.pieces:
            self._save_piece(own, name, memoryview(parquet))
        self._listed = None

    def _save_piece(self, edition_id: str, name: str, parquet: memoryview) -> None:
        with self._transaction() as sql:
            if sql.dialect == "postgres":
                sql("editions/piece_save", id=edition_id, name=name, parquet=parquet)
                return
            sql("editions/sqlite_piece_reserve", id=edition_id, name=name, size=len(parquet))
            with _blob(sql, sql.cursor.lastrowid, readonly=False) as blob:
                blob.write(parquet)

    def _delete(self, row: Any) -> None:
        self._run("delete", id=row.id)
        self._run("piece_delete", id=row.id)
        self._listed, self._stored = None, {}

    def _replace(self, row: Any, parent_id: int | None, new: "Packed") -> None:
        new = replace(new, pieces=[*new.pieces])  # they are read from what is about to be deleted
        self._delete(row)
        self._save(row.run_id, row.layer, row.part, parent_id, new)

    def remove_columns(self, is_private: IsPrivate) -> None:
        """Remove private columns from every edition, including those stored earlier."""
        from spatial_health.editions.packing import without_columns

        for row in self.listed():
            stored = self.stored(row)
            if names := [n for n in stored.edition.schema.names if is_private(row.layer, n)]:
                self._replace(row, row.parent_id, without_columns(stored, names))

    def prune(self, keep: int) -> None:
        """Prune in bulk, at 10% over `keep`: the oldest survivor must be rewritten in full."""
        from spatial_health.editions.packing import pack

        rows = [row for row in self.listed() if row.run_id != SEED]
        # Rejected editions must not push out the accepted ones.
        ages = _ages(rows) | _ages([row for row in rows if row.state != "rejected"])
        if max(ages.values(), default=0) < keep + keep // 10:
            return
        going = {(row.run_id, row.layer): row for row in rows if ages[row.id] >= keep}
        for row in rows:
            if (row.parent_id, row.layer) in going and (row.run_id, row.layer) not in going:
                self._replace(row, None, pack(self.load(row)))
        for row in going.values():
            self._delete(row)


def _ages(rows: Sequence[Any]) -> dict[str, int]:
    """Maps each edition's id to the number of later batches, or of later loads of its part."""
    batches = {n: age for age, n in enumerate(dict.fromkeys(row.batch_number for row in rows))}
    ages = {}
    of_part = Counter[tuple[str, str]]()
    for row in rows:
        ages[row.id] = max(batches[row.batch_number], of_part[row.layer, row.part])
        of_part[row.layer, row.part] += 1
    return ages


def _blob(sql: Transaction, rowid: int, *, readonly: bool) -> sqlite3.Blob:
    """Direct access to a piece. A statement would copy it twice on the way."""
    database: sqlite3.Connection = sql.cursor.connection
    return database.blobopen("pieces", "parquet", rowid, readonly=readonly, name=EDITIONS)

"""The accepted editions themselves. They lie apart from the run records, where fewer can read them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spatial_health.common import statements
from spatial_health.editions import packing
from spatial_health.editions.edition import Edition
from spatial_health.editions.packing import Header, Packed
from spatial_health.ledger.database import Transaction
from spatial_health.model.errors import CouldNotCheck

FORMAT = 1
IsPrivate = Callable[[str, str], bool]
"""Given a layer and a column."""


@dataclass(frozen=True)
class NewEdition:
    layer: str
    part: str
    parent_id: int | None
    packed: Packed


@dataclass
class KeptEditions:
    """Of one dataset, in a transaction of a ledger that was opened `with_editions`."""

    sql: Transaction
    dataset: str

    def _run(self, name: str, /, **values: object) -> list[Any]:
        return self.sql(f"editions/{name}", **values)

    @cached_property
    def _existing(self) -> Any:
        return self._run(f"{self.sql.dialect}_exists")[0]

    def listed(self) -> list[Any]:
        """Newest first."""
        rows = self._run("list", dataset=self.dataset) if self._existing.has_tables else []
        if any(row.format > FORMAT for row in rows):
            raise CouldNotCheck("the kept editions are of a newer release: upgrade spatial-health")
        return rows

    def load(self, row: Any) -> Edition:
        """`row` is one of `listed`."""
        by_id = {own.run_id: own for own in self.listed() if own.layer == row.layer}

        def lineage(own: Any) -> Iterator[Packed]:
            while own:
                pieces = self._run("piece_list", run_id=own.run_id, layer=own.layer)
                header = Header.model_validate_json(own.header)
                yield Packed(header, {piece.name: piece.parquet for piece in pieces})
                own = by_id.get(own.parent_id)

        return packing.unpack(lineage(row))

    def latest(self, layer: str, part: str) -> Any:
        """What the next edition of that part is stored against, if anything."""
        return next((row for row in self.listed() if (row.layer, row.part) == (layer, part)), None)

    def has_parents_of(self, editions: Sequence[NewEdition]) -> bool:
        known = {(row.run_id, row.layer) for row in self.listed()}
        return all(new.parent_id is None or (new.parent_id, new.layer) in known for new in editions)

    def add(self, run_id: int, editions: Sequence[NewEdition]) -> None:
        """A retry's edition is there already."""
        self._create()
        for orphan in self._run("orphans"):
            self._delete(orphan)
        known = {row.layer for row in self.listed() if row.run_id == run_id}
        for new in (new for new in editions if new.layer not in known):
            self._save(run_id, new)

    def _create(self) -> None:
        if self._existing.has_tables:
            return
        if not self._existing.has_schema:  # a role may be given it without the right to create one
            self._run("postgres_create_schema")
        self.sql.script(statements.read("editions/create"))
        if self.sql.dialect == "postgres":
            self._run("postgres_seal")
        del self._existing

    def _save(self, run_id: int, new: NewEdition) -> None:
        own = {"run_id": run_id, "layer": new.layer}
        header = new.packed.header.model_dump_json()
        self._run(
            "save", **own, part=new.part, parent_id=new.parent_id, format=FORMAT, header=header
        )
        for name, parquet in new.packed.pieces.items():
            self._run("piece_save", **own, name=name, parquet=parquet)

    def _delete(self, row: Any) -> None:
        self._run("delete", run_id=row.run_id, layer=row.layer)
        self._run("piece_delete", run_id=row.run_id, layer=row.layer, name="")

    def remove_columns(self, is_private: IsPrivate) -> None:
        """From every edition, also those that were kept before a column was made private."""
        for row in self.listed():
            for field in Header.model_validate_json(row.header).fields:
                if is_private(row.layer, field.name):
                    name = packing.COLUMN + field.name
                    self._run("piece_delete", run_id=row.run_id, layer=row.layer, name=name)

    def prune(self, keep: int) -> None:
        """The oldest that stays has to be rewritten whole, so up to a tenth more wait to go together."""
        rows, of_part = self.listed(), Counter[tuple[str, str]]()
        batches = {n: age for age, n in enumerate(dict.fromkeys(row.batch_number for row in rows))}
        ages = []
        for row in rows:  # a batch that is loaded again and again has many editions too
            ages.append(max(batches[row.batch_number], of_part[row.layer, row.part]))
            of_part[row.layer, row.part] += 1
        if max(ages, default=0) < keep + keep // 10:
            return
        going = {
            (row.run_id, row.layer): row for row, age in zip(rows, ages, strict=True) if age >= keep
        }
        for row in rows:
            if (row.parent_id, row.layer) in going and (row.run_id, row.layer) not in going:
                whole = NewEdition(row.layer, row.part, None, packing.pack(self.load(row)))
                self._delete(row)
                self._save(row.run_id, whole)
        for row in going.values():
            self._delete(row)

"""Collects the example values and row labels that a person needs to review a held batch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from spatial_health.checks.evidence import Evidence
from spatial_health.checks.marking import MarkedRows
from spatial_health.common import names
from spatial_health.common.wording import EXAMPLES, example
from spatial_health.editions.measure import edition_of
from spatial_health.editions.offenders import offenders_of, rows_named
from spatial_health.geo.arrays import Indices
from spatial_health.geo.rows import Rows, unparsed
from spatial_health.measures import meaning
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.condition import Condition
from spatial_health.model.report import Report
from spatial_health.model.rows import label_key
from spatial_health.model.scene import Scene

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition
    from spatial_health.sources.postgis.source import TableSource

_SEARCHED_ROWS = 200


@dataclass
class ValueReader:
    """Takes examples from the marked rows and labels from the editions. Skips private columns."""

    evidence: Evidence
    stated_label: str | None
    _examples: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(dict))
    """Example values by check, then by condition."""

    @property
    def _columns(self) -> list[str]:
        batch, private = self.evidence.batch, self.evidence.declared.private_columns
        return [n for n in batch[COLUMNS].by_name if n not in private] if COLUMNS in batch else []

    @cached_property
    def unexplained(self) -> list[tuple[str, Condition]]:
        """The (check, condition) pairs that are broken and still need example values."""
        return [own for own in self._broken if own[1].columns and own[1].examples is None]

    @property
    def _broken(self) -> list[tuple[str, Condition]]:
        batch = self.evidence.batch
        by_check = self.evidence.conditions.items()
        return [(check, own) for check, some in by_check for own in some if batch[own].count]

    def read_from(self, table: "TableSource") -> None:
        for check, condition in self.unexplained:
            if condition.sql_for and (chunk := table.first_that_break(condition)):
                rows = unparsed(chunk)
                self._add_examples(check, condition, rows, rows.indices)

    def _add_examples(self, check: str, condition: Condition, rows: Rows, indices: Indices) -> None:
        found = self._examples[check].setdefault(condition.name, [])
        columns = [*filter(None, (names.find_column(n, self._columns) for n in condition.columns))]
        if columns and len(found) < EXAMPLES:
            some = indices[:_SEARCHED_ROWS]
            for values in zip(*(_texts(rows.column(n), some) for n in columns), strict=True):
                pairs = zip(columns, values, strict=True)
                found.append(", ".join(f"{name}: {example(value)}" for name, value in pairs))
            found[:] = [*dict.fromkeys(found)][:EXAMPLES]

    def add(self, marked: MarkedRows) -> None:
        for check, mark in marked.offences:
            if isinstance(mark.condition, Condition) and mark.condition.examples is None:
                self._add_examples(check, mark.condition, marked.rows, mark.indices)

    def added_to(self, report: Report, scenes: Sequence[Scene]) -> Report:
        """Add the examples to the report, and labels for the rows that it or the scenes list."""
        named: list[Any] = [row for check in report.checks for row in check.offenders]
        for scene in scenes:
            named += [*scene.changed, *(offence.offender for offence in scene.offenders)]
        ids = {own for row in named for own in (row.id, getattr(row, "other_id", None)) if own}
        labels: dict[str, str] = {}
        if changes := self.evidence.changes:
            labels |= self._in_edition(changes.before, ids, changes.removed)
        if edition := edition_of(self.evidence.batch):
            labels |= self._in_edition(edition, ids, None)
        for check, own in self._broken:
            if own.examples and all(names.find_column(n, self._columns) for n in own.columns):
                self._examples[check][own.name] = [*own.examples]
        values = report.row_values
        examples = {
            check: (*values.examples.get(check, ()), *(e for own in found.values() for e in own))
            for check, found in self._examples.items()
        }
        wanted = {k: example(text) for k, text in labels.items() if text and _id_in(k) in ids}
        both = {"examples": {**values.examples, **examples}, "labels": wanted}
        return report.with_values(values.model_copy(update=both))

    def _in_edition(
        self, edition: "Edition", ids: set[str], gone: Indices | None
    ) -> dict[str, str]:
        public = [n for n in edition.attributes if names.find_column(n, self._columns)]
        if not (ids and (column := names.label_column(self.stated_label, public))):
            return {}
        rows = rows_named(edition, ids)
        rows = rows if gone is None else np.intersect1d(rows, gone)
        found = offenders_of(edition, rows, "", as_earlier=gone is not None)
        keys = (label_key(row.file, row.id) for row in found)
        return dict(zip(keys, _texts(edition.values(column), rows), strict=True))


def _id_in(key: str) -> str:
    return key.partition("\t")[2]


def _texts(column: Any, rows: Iterable[int]) -> list[str]:
    texts = meaning.as_text(column.take(pa.array(rows, pa.int64()))).cast(pa.binary())
    return [(text or b"").decode(errors="replace") for text in texts.to_pylist()]

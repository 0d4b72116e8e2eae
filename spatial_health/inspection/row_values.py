"""Gathers the values that a person needs in order to judge a hold: examples, and the rows' names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from spatial_health.checks.evidence import Evidence
from spatial_health.checks.marking import MarkedRows
from spatial_health.common import names
from spatial_health.common.wording import example
from spatial_health.editions.measure import edition_of
from spatial_health.geo.arrays import Indices
from spatial_health.measures import meaning
from spatial_health.measures.columns import COLUMNS
from spatial_health.model.report import Report
from spatial_health.model.rows import label_key
from spatial_health.model.scene import Scene

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition

_EXAMPLES, _SEARCHED_ROWS, _MOST_LABELS = 3, 200, 50_000


@dataclass
class ValueReader:
    """Reads them as the batch passes by again. Private columns give none."""

    evidence: Evidence
    stated_label: str | None
    _examples: dict[str, dict[str, list[str]]] = field(default_factory=lambda: defaultdict(dict))
    """By check, and then by reason."""
    _labels: dict[str, str] = field(default_factory=dict)

    @property
    def _columns(self) -> list[str]:
        batch, private = self.evidence.batch, self.evidence.private_columns
        return [n for n in batch[COLUMNS].by_name if n not in private] if COLUMNS in batch else []

    @property
    def label_to_read(self) -> str | None:
        """None if the batch's edition has the labels, which is far quicker."""
        has_edition = edition_of(self.evidence.batch) is not None
        return None if has_edition else names.label_column(self.stated_label, self._columns)

    def add(self, marked: MarkedRows) -> None:
        rows, label, known = marked.rows, self.label_to_read, self._columns
        for check, mark in marked.offences:
            wanted = mark.condition and mark.condition.columns
            columns = [*filter(None, (names.find_column(name, known) for name in wanted or ()))]
            found = self._examples[check].setdefault(mark.reason, [])
            if columns and len(found) < _EXAMPLES:
                some = mark.indices[:_SEARCHED_ROWS]
                for values in zip(*(_texts(rows.column(n), some) for n in columns), strict=True):
                    pairs = zip(columns, values, strict=True)
                    found.append(", ".join(f"{name}: {example(value)}" for name, value in pairs))
                found[:] = [*dict.fromkeys(found)][:_EXAMPLES]
            if label and len(self._labels) < _MOST_LABELS:
                some = mark.indices[:_MOST_LABELS]
                for at, text in zip(some.tolist(), _texts(rows.column(label), some), strict=True):
                    row = rows.chunk.row(at)
                    self._labels[label_key(row.file, row.id)] = text

    def added_to(self, report: Report, scenes: Sequence[Scene]) -> Report:
        """With the labels of the rows that it or the scenes name."""
        named: list[Any] = [row for check in report.checks for row in check.offenders]
        for scene in scenes:
            named += [*scene.changed, *(offence.offender for offence in scene.offenders)]
        ids = {own for row in named for own in (row.id, getattr(row, "other_id", None)) if own}
        labels = dict(self._labels)
        if changes := self.evidence.changes:
            labels |= self._in_edition(changes.before, ids, changes.removed)
        if edition := edition_of(self.evidence.batch):
            labels |= self._in_edition(edition, ids, None)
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
        rows = edition.named(ids)
        rows = rows if gone is None else np.intersect1d(rows, gone)
        found = edition.offenders(rows, "", as_earlier=gone is not None)
        keys = (label_key(row.file, row.id) for row in found)
        return dict(zip(keys, _texts(edition.values(column), rows), strict=True))


def _id_in(key: str) -> str:
    return key.partition("\t")[2]


def _texts(column: Any, rows: Iterable[int]) -> list[str]:
    texts = meaning.as_text(column.take(pa.array(rows, pa.int64()))).cast(pa.binary())
    return [(text or b"").decode(errors="replace") for text in texts.to_pylist()]

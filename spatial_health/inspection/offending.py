"""Gathers every offending row of the checks that hold a layer, for `release --as-exceptions`."""

from collections import Counter
from collections.abc import Iterable, Mapping

from spatial_health.checks.base import Finding
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.marking import MarkedRows
from spatial_health.checks.topology import offence_of
from spatial_health.editions.offenders import offenders_of
from spatial_health.inspection import row_keys
from spatial_health.ledger.history import History
from spatial_health.model.offences import MOST_EXCEPTIONS, Offence, Offences
from spatial_health.model.rows import Offender


class Offending:
    def __init__(
        self, holding: Mapping[str, Finding], evidence: Evidence, history: History
    ) -> None:
        self._layer = history.series.layer
        self._with_id = bool(evidence.declared.id_column)
        self._seen = {name: Counter(history.exceptions.get(name, ())) for name in holding}
        self._rows: list[Offence] = []
        self._too_many = sum(sum(f.counts.values()) for f in holding.values()) > MOST_EXCEPTIONS
        # The rows of rasters and point clouds are whole files, which cannot be left out.
        holding = {} if evidence.batch.tiles else holding
        self._marking = {name for name, found in holding.items() if not found.between_rows}
        self.reads_source = not self._too_many and any(
            holding[name].marker and not holding[name].named for name in self._marking
        )
        """Whether it needs rows as the source has them, which is how exceptions are matched."""
        for name, finding in holding.items():
            for named in finding.named:
                self._too_many |= named.edition.rate < 1
                if self._has_room(len(named.rows)):
                    prefix = row_keys.BY_PLACE if named.misplaced else row_keys.WITH_VALUES
                    prefix = row_keys.GONE if named.absent else prefix
                    keys = row_keys.of_edition(named.edition, prefix, named.rows).tolist()
                    offenders = offenders_of(named.edition, named.rows, named.reason)
                    self._add(name, (f"{prefix}{key}" for key in keys), offenders)
            if (study := evidence.topology) and finding.between_rows:
                faults = study.faults if self._has_room(len(study.faults)) else []
                offenders = (offence_of(fault, study.frame).offender for fault in faults)
                self._add(name, map(row_keys.of_fault, faults), offenders)

    def add(self, marked: MarkedRows) -> None:
        rows = marked.rows
        for name, mark in marked.offences:
            if name in self._marking and not mark.of_edition and self._has_room(len(mark.indices)):
                offenders = (rows.offender(i, mark.reason) for i in mark.indices.tolist())
                self._add(name, row_keys.of_marked(rows, mark, with_id=self._with_id), offenders)

    def all(self) -> Offences:
        return Offences(too_many=True) if self._too_many else Offences(rows=self._rows)

    def _has_room(self, rows: int) -> bool:
        self._too_many |= len(self._rows) + rows > MOST_EXCEPTIONS
        return not self._too_many

    def _add(self, check: str, keys: Iterable[str], offenders: Iterable[Offender]) -> None:
        for key, offender in zip(keys, offenders, strict=True):
            self._seen[check][key] += 1
            number = self._seen[check][key]
            self._rows.append(
                Offence(layer=self._layer, check=check, key=key, number=number, offender=offender)
            )

"""Handles a load of changes: applies the batch to the earlier rows, and checks the result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from spatial_health.checks.evidence import Evidence
from spatial_health.common import hashing
from spatial_health.common.names import find_column
from spatial_health.common.threads import ahead
from spatial_health.common.wording import first_few, plural
from spatial_health.config.options import Options
from spatial_health.editions import applying
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import EDITION, edition_of, of_a_sample, with_fingerprint
from spatial_health.inputs.opened import Inputs
from spatial_health.ledger.history import History
from spatial_health.ledger.replaying import Base, base_for
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM, Checksums
from spatial_health.measures.columns import COLUMNS, ColumnFacts
from spatial_health.measures.coverage import COVERAGE
from spatial_health.model.errors import ConfigError
from spatial_health.model.profile import Profile
from spatial_health.sources import formats
from spatial_health.sources.changed import ChangedSource

_FEW_VALUES = 5
"""JSON and XML omit an all-null column. It counts as gone only if more values were expected."""


@dataclass
class ChangeLoad:
    """The batch is read once. It may be applied again, if another run changes the baseline."""

    inputs: Inputs
    history: History | None
    request: Request

    def __post_init__(self) -> None:
        self._source = self.inputs.batch
        self._batch = measured_changes(self.inputs, self.request)
        if self.history:
            self._batch = self.history.entry.known_by = with_fingerprint(self._batch)

    def result(self, reference: Profile | None, request: Request) -> Profile:
        """Apply the changes and profile the result, which replaces `inputs.batch`."""
        inputs, options = self.inputs, self.inputs.options
        base = Base(reference[EDITION].edition if reference else None)
        self.is_on_reference = bool(reference and reference.features)
        """If so, the result is a full edition, which no later run has to replay."""
        if self.history and not self.is_on_reference:
            base = base_for(self.history.entry, self.history.series)
        self._base = base
        own = _keyed(self._batch[EDITION].edition, options, "the batch")
        own = applying.marked(own, options.deletes, is_first=not base.edition)
        self.changes = own.take(np.arange(len(own)), after=base.after)
        """The changes are stored in case they have to be replayed."""
        earlier = base.edition or applying.empty_like(own)
        self._found = found = applying.applied(_keyed(earlier, options, "the earlier edition"), own)
        ahead(partial(getattr, found.edition, "stacked_rows"))
        inputs.batch = ChangedSource(found.edition, self._source)
        profile = inputs.batch.measure(request).merge(self._batch.only("remarks", CHECKSUM.name))
        self.notes = list(self._notes())
        by_chance = _FEW_VALUES * formats.omits_nulls(self._batch.format or "")
        gone = [name for name, due in found.lacking.items() if due > by_chance]
        return _with_columns(profile, dict.fromkeys(gone))

    @property
    def columns(self) -> list[str]:
        """The columns of the batch of changes itself, including private ones."""
        return [*self._batch[COLUMNS].names] if COLUMNS in self._batch else []

    def _notes(self) -> Iterator[str]:
        found, base = self._found, self._base
        if base.left_out:
            last = f"batch {base.batch_id}" if base.batch_id else "no accepted batch"
            yield f"the changes were applied to {last}, without {first_few(base.left_out)}"
        if count := len(found.unknown):
            ids = first_few([name or "a blank" for name in self.changes.names(found.unknown[:9])])
            yield f"{plural(count, 'delete')} named an id that the dataset does not have: {ids}"
        if found.overruled:
            yield f"{plural(found.overruled, 'change')} gave way to a later one of the same id"

    def compared(self, evidence: Evidence) -> Evidence:
        """Use the replayed base, if any, as the reference. Estimate the private columns."""
        earlier, base = evidence.reference, self._base
        if base.is_replayed and base.edition and earlier and evidence.recorded.batches:
            replayed = ChangedSource(base.edition, self._source).measure(self.request)
            earlier = replayed.merge(earlier.only(COVERAGE.name))
            latest, *older = evidence.recorded.batches
            history = [replace(latest, profile=earlier), *older]
            evidence = replace(evidence.with_recorded(batches=history), anchor=None)
            evidence = evidence.against(earlier, base.batch_id)
        # Private values are not stored, so assume that their null rate is unchanged.
        facts = earlier[COLUMNS].by_name if earlier and COLUMNS in earlier else {}
        scale = evidence.batch.features / (earlier.features if facts and earlier else 1)
        private: dict[str, ColumnFacts | None] = {
            name: own.model_copy(update={"filled": round(own.filled * scale)})
            for name, own in facts.items()
            if not self.request.keeps(name)
        }
        batch = _with_columns(evidence.batch, private)
        declared = replace(evidence.declared, private_columns=list(private))
        return replace(evidence, batch=batch, declared=declared)


def measured_changes(inputs: Inputs, request: Request) -> Profile:
    """Profile the batch of changes. With duplicate ids, the checksum depends on row order."""
    request = replace(request, frame=None, cache=None, needed=[*inputs.options.deleted])
    if (batch := inputs.measure(inputs.batch, request)).tiles:
        raise ConfigError("a load of changes is for rows, and not for rasters or point clouds")
    if CHECKSUM not in batch or not (edition := edition_of(batch)):
        return batch
    edition = _keyed(edition, inputs.options, "the batch")
    if not len(rows := np.flatnonzero(applying.overruled(edition))):
        return batch
    values = pa.record_batch({n: edition.values(n, rows) for n in edition.attributes})
    hashes = hashing.of_attributes(values, len(rows)) + edition["checksum", rows]
    extra = Checksums(content=int(hashing.high_half(hashing.mixed(hashes)).sum()))
    return batch.merge(Profile(states={CHECKSUM.name: extra}))


def _keyed(edition: Edition, options: Options, which: str) -> Edition:
    if edition.rate < 1:
        raise ConfigError(f"changes need all rows of {which}: {of_a_sample(edition)}")
    if not len(edition) or find_column(options.id_column, [edition.id_column or ""]):
        return edition
    return edition.keyed_by(options.id_column or "")


def _with_columns(profile: Profile, columns: dict[str, ColumnFacts | None]) -> Profile:
    """Replace the facts of these columns in the profile. None removes a column."""
    both: dict[str, Any] = {**profile[COLUMNS].by_name, **columns}
    own = profile[COLUMNS].model_copy(update={"by_name": {n: f for n, f in both.items() if f}})
    return Profile(states={**profile.states, COLUMNS.name: own})

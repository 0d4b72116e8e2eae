"""Stores the rows of an accepted batch as the baseline for the next one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spatial_health.common.names import is_private
from spatial_health.editions.edition import DELETED
from spatial_health.editions.measure import EDITION, of_a_sample
from spatial_health.editions.packing import pack
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.entry import Entry, Overtaken
from spatial_health.ledger.identity import part_of
from spatial_health.ledger.kept_editions import NewEdition
from spatial_health.ledger.series import CHANGES
from spatial_health.model.report import Report
from spatial_health.pipeline.layer_run import LayerRun

_LONGEST_CHAIN = 30
"""After this many deltas, a full edition is stored. That bounds the cost of a read."""


@dataclass
class Keeping:
    """Packs the editions before the run is recorded, and stores them in its transaction."""

    entry: Entry
    layers: Mapping[str, LayerRun]
    """The layers, by the name that each is stored under."""
    editions: Sequence[NewEdition] = ()

    def prepare(self, report: Report) -> Report:
        """Pack the editions if the batch would be accepted, and add notes to the report."""
        entry = self.entry
        if not entry.would_accept(report):
            return report
        part = str(part_of(entry.item, entry.options.batch or entry.item))
        with entry.ledger.reading() as sql:
            kept = entry.editions.within(sql)
            notes = [
                f"a copy of each accepted edition is kept from now on, in {entry.ledger.editions_place}"
            ]
            notes *= not any(kept.load(row).description.has_shapes for row in kept.listed()[:1])
            parents = {name: kept.latest(name, part) for name in self.layers}
            stored = {name: row and kept.stored(row) for name, row in parents.items()}
        editions = []
        for name, layer in self.layers.items():
            edition, changes = layer.evidence.batch[EDITION].edition, layer.evidence.changes
            parent = own.edition if (own := stored[name]) and own.depth < _LONGEST_CHAIN else None
            is_paired = changes and changes.before is parent and changes.after is edition
            found = pack(edition, parent, changes.same_bytes if changes and is_paired else None)
            editions.append(
                NewEdition(name, part, None if found.is_whole else parents[name], found)
            )
            if layer.change_load:
                editions.append(NewEdition(CHANGES, part, None, pack(layer.change_load.changes)))
            notes += [f"{layer.report.source}: {of_a_sample(edition)}"] * (edition.rate < 1)
        self.editions = editions
        return report.with_notes(*notes)

    def store(self, sql: Transaction, accepted_run: int | None) -> None:
        kept, options = self.entry.editions.within(sql), self.entry.options
        if accepted_run:
            if not (self.editions and kept.has_parents_of(self.editions)):
                raise Overtaken
            kept.add(accepted_run, self.editions)
            kept.prune(options.keep_editions)
        if any(own.private_columns for own in (options, *options.layer_options.values())):
            kept.remove_columns(self._is_private)

    def _is_private(self, layer: str, column: str) -> bool:
        options = self.layers[layer].options if layer in self.layers else self.entry.options
        return column != DELETED and is_private(column, options.private_columns, options.id_column)

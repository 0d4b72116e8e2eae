"""Keeps the rows of an accepted batch, so that they can be exported and compared later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from spatial_health.common.names import is_private
from spatial_health.editions import packing
from spatial_health.editions.edition import Edition
from spatial_health.ledger.baselines import part_of
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.entry import Entry, Overtaken
from spatial_health.ledger.kept_editions import KeptEditions, NewEdition
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Report
from spatial_health.pipeline import whole_edition
from spatial_health.pipeline.layer_run import LayerRun


@dataclass
class Keeping:
    """Reads the editions before the run is recorded, and stores them in its transaction."""

    entry: Entry
    layers: Mapping[str, LayerRun]
    """By the name that each is stored under."""
    editions: Sequence[NewEdition] = ()

    def prepare(self, report: Report) -> Report:
        """Gives the report with what a person should know of its copy."""
        options = self.entry.options
        if not (options.keep_editions and self.entry.would_accept(report)):
            return report
        part, notes = str(part_of(self.entry.item, options.batch or self.entry.item)), []
        editions = []
        for name, layer in self.layers.items():
            if layer.report.profile.tiles or not layer.inputs.batch.repeatable:
                notes.append("no edition is kept of tiles or of a Spark frame")
                continue
            try:
                edition = whole_edition.read(layer.inputs, layer.report.profile)
            except whole_edition.TooLarge as limit:
                notes.append(f"no edition is kept of {layer.report.source}, which has over {limit}")
            else:
                editions.append(self._packed(name, part, edition))
        with self.entry.ledger.reading() as sql:
            if editions and not KeptEditions(sql, self.entry.dataset).listed():
                where = self.entry.ledger.editions_place
                notes.append(f"a copy of each accepted edition is kept from now on, in {where}")
        self.editions = editions
        return report.with_notes(*notes)

    def _packed(self, layer: str, part: str, edition: Edition) -> NewEdition:
        with self.entry.ledger.reading() as sql:
            kept = KeptEditions(sql, self.entry.dataset)
            parent = (row := kept.latest(layer, part)) and kept.load(row)
        try:
            packed = packing.pack(edition, parent)
        except pa.ArrowNotImplementedError as error:
            raise ConfigError(
                f"Parquet has no place for a column ({error}): name it in private_columns"
            ) from None
        return NewEdition(layer, part, None if packed.is_whole else row.run_id, packed)

    def store(self, sql: Transaction, accepted_run: int | None) -> None:
        kept, keep = KeptEditions(sql, self.entry.dataset), self.entry.options.keep_editions
        if accepted_run and self.editions:
            if not kept.has_parents_of(self.editions):
                raise Overtaken
            kept.add(accepted_run, self.editions)
        kept.remove_columns(self._is_private)
        if keep is not None:
            kept.prune(keep)

    def _is_private(self, layer: str, column: str) -> bool:
        options = self.layers[layer].options if layer in self.layers else self.entry.options
        return is_private(column, options.private_columns, options.id_column)

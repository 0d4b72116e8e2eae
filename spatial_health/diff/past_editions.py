"""Finds the kept edition that a command names, and exports it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spatial_health.common import marks
from spatial_health.common.atomic_write import Draft
from spatial_health.common.dates import day_in
from spatial_health.common.names import find_layer
from spatial_health.common.wording import first_few
from spatial_health.config.options import Options
from spatial_health.editions.arrays import COLUMN
from spatial_health.editions.edition import Edition
from spatial_health.editions.measure import of_a_sample
from spatial_health.geo import wkb
from spatial_health.geo.crs import in_frame
from spatial_health.geo.rows import assess
from spatial_health.ledger.baselines import MOST_RUNS
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.ledger.replaying import base_of
from spatial_health.ledger.runs import RunState
from spatial_health.ledger.series import CHANGES
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.writing.layer_file import LayerFile


@dataclass
class PastEditions:
    """The kept editions of one layer that still count as accepted, newest first."""

    kept: KeptEditions
    rows: list[Any]
    sql: Transaction

    def of_run(self, run_id: int | None, part: str | None = None) -> Any:
        """The edition of this run. Without `run_id`, the latest in the baseline, preferring `part`."""
        if run_id is None:
            rows = [row for row in self.rows if row.in_baseline and part in (None, row.part)]
            return self._first(
                rows or [row for row in self.rows if row.in_baseline], "in its baseline"
            )
        return self._first([row for row in self.rows if row.run_id == run_id], f"of run {run_id}")

    def current(self) -> Edition:
        """The latest edition. Raises if an earlier load of changes was accepted or rejected after it."""
        row = self.of_run(None)
        if self.kept.find(row.run_id, CHANGES):
            runs = self.sql("run_accepted", dataset=self.kept.dataset, limit=MOST_RUNS)
            if base_of(self.sql, self.kept, runs).is_replayed:
                raise ConfigError(
                    f"the accepted batches before {row.batch_id} have changed, and no run has judged "
                    f"the result: check batch {row.batch_id} again, or pick an edition with --run"
                )
        return self.kept.load(row)

    def on(self, day: date, later: Any) -> Any:
        """The edition that was current on that day, of the same part as `later`."""
        rows = [row for row in self.rows if row.in_baseline and row.part == later.part]
        return self._first([row for row in rows if _day_of(row) <= day], f"from {day} or earlier")

    def _first(self, rows: list[Any], which: str) -> Any:
        if not rows:
            known = first_few([f"{row.run_id} ({_day_of(row)})" for row in self.rows], 10)
            raise ConfigError(
                f"dataset {self.kept.dataset!r} has no kept edition {which}; its runs that have one: {known}"
            )
        return rows[0]


def _day_of(row: Any) -> date:
    return day_in(row.batch_id) or datetime.fromtimestamp(row.recorded_at, UTC).date()


@contextmanager
def past_of(options: Options, layer: str | None) -> Iterator[PastEditions]:
    if not (dataset := options.dataset):
        raise ConfigError("name the dataset with --dataset")
    ledger = replace(Ledger.at(options.ledger), with_editions=True)
    with ledger.reading() as sql:
        kept = KeptEditions(ledger, dataset).within(sql)
        rows = [row for row in kept.listed() if row.state not in (None, RunState.REJECTED)]
        rows = [row for row in rows if row.layer != CHANGES]
        if not (rows := [row for row in rows if kept.load(row).description.has_shapes]):
            raise ConfigError(
                f"no edition of dataset {dataset!r} is kept: its next accepted batch will be"
            )
        # All layers of a delivery share one run id.
        layers = [row.layer for row in rows if layer or row.run_id == rows[0].run_id]
        if (own := find_layer(layer, [*{*layers}]) if layer else layers[0]) is None or (
            not layer and len(layers) > 1
        ):
            names = ", ".join(sorted({*layers} - {""})) or "it has none"
            raise ConfigError(f"pick a layer of dataset {dataset!r} with --layer: {names}")
        yield PastEditions(kept, [row for row in rows if row.layer == own], sql)


def export(edition: Edition, path: Path, layer: str) -> list[str]:
    """Write the edition to `path`, and return warnings for the user."""
    frame = edition.frame
    if edition.rate < 1:
        raise ConfigError(f"the edition cannot be exported: {of_a_sample(edition)}")
    if not edition.description.is_exact:
        raise ConfigError(
            "the edition has text that could not be decoded: check it again with encoding set"
        )
    with Draft(path) as draft, LayerFile() as file:
        if not edition.description.has_geometry:
            if path.suffix.lower() == ".gpkg":
                raise ConfigError("a table without geometry is exported as .parquet")
            schema = edition.schema.with_metadata({"description": marks.WRITTEN})
            with draft.writing(pa.ArrowException) as own:
                pq.write_table(
                    pa.table([edition.array(COLUMN + n) for n in schema.names], schema=schema), own
                )
            draft.publish()
            return []
        for _, chunk in edition.chunks(np.arange(len(edition)), attributes=True):
            for crs in (crs for crs in assess(chunk).by_crs if not in_frame(crs, frame)):
                raise ConfigError(f"the edition has rows in both {frame.label} and {crs.label}")
            shapes = [shape and wkb.to_iso(shape) for shape in chunk.wkb.tolist()]
            file.add(chunk, np.arange(len(chunk)), shapes)
        remarks = file.write(draft, frame, layer)
        draft.publish()
        return remarks

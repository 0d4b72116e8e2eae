"""Packs the rows of an accepted batch, which are the baseline for the next one."""

from collections.abc import Mapping

from spatial_health.common.names import find_layer, is_private
from spatial_health.config.options import Options
from spatial_health.editions.arrays import DELETED
from spatial_health.editions.measure import EDITION, of_a_sample
from spatial_health.editions.packing import pack
from spatial_health.ledger.entry import Entry
from spatial_health.ledger.identity import part_of
from spatial_health.ledger.kept_editions import NewEdition
from spatial_health.ledger.series import CHANGES
from spatial_health.pipeline.layer_run import LayerRun

_LONGEST_CHAIN = 30
"""After this many deltas, a full edition is stored. That bounds the cost of a read."""


def new_editions(entry: Entry, runs: Mapping[str, LayerRun]) -> tuple[list[NewEdition], list[str]]:
    """The editions to store, and notes for the report. `runs` are keyed by stored layer name."""
    part = str(part_of(entry.item, entry.options.batch or entry.item))
    editions, notes = [], []
    with entry.ledger.reading() as sql:
        kept = entry.editions.within(sql)
        if not any(kept.load(row).description.has_shapes for row in kept.listed()[:1]):
            place = entry.ledger.editions_place
            notes.append(f"a copy of each accepted edition is kept from now on, in {place}")
        parents = {name: kept.latest(name, part) for name in runs}
        stored = {name: row and kept.stored(row) for name, row in parents.items()}
    for name, run in runs.items():
        edition = run.evidence.batch[EDITION].edition
        changes = run.evidence.changes
        parent = own.edition if (own := stored[name]) and own.depth < _LONGEST_CHAIN else None
        is_paired = changes and changes.before is parent and changes.after is edition
        found = pack(edition, parent, changes.same_bytes if changes and is_paired else None)
        editions.append(NewEdition(name, part, None if found.is_whole else parents[name], found))
        if run.change_load and not run.change_load.is_on_reference:
            editions.append(NewEdition(CHANGES, part, None, pack(run.change_load.changes)))
        if edition.rate < 1:
            notes.append(f"{run.report.source}: {of_a_sample(edition)}")
    return editions, notes


def is_private_in(runs: Mapping[str, LayerRun], whole: Options, layer: str, column: str) -> bool:
    """`layer` is a stored name. It may be from before the deliveries began, or be absent now."""
    named = whole.layer_options.get(find_layer(layer, [*whole.layer_options]) or "")
    earlier = {run.history.series.earlier: run for run in runs.values() if run.history}
    options = run.options if (run := runs.get(layer) or earlier.get(layer)) else whole
    private = [*options.private_columns, *(named.private_columns if named else ())]
    return column != DELETED and is_private(column, private, options.id_column)

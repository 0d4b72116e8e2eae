"""Lists what has changed between two editions, for `diff` and for the option `changes`."""

import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from spatial_health.checks.evidence import Evidence
from spatial_health.common.names import find_column
from spatial_health.compare.changes import Changes
from spatial_health.measures.base import Request
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.places import PLACES
from spatial_health.measures.summaries import SUMMARIES
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.pipeline.inputs import Inputs
from spatial_health.sources import Source

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition


def diff(inputs: Inputs) -> Changes:
    """Of the batch against its reference. No verdict waits for it, so it takes every row."""
    id_column = inputs.options.id_column
    request = Request((COUNTS, PLACES, SUMMARIES), None, id_column, most_rows=sys.maxsize)
    old = inputs.measure_reference(request)
    assert old is not None
    new = inputs.batch.measure(replace(request, frame=old.frame))
    for damage in new.damage:
        raise CouldNotCheck(f"the new edition is truncated or corrupt: {damage}")
    changes = Changes(new, old)
    if id_column and old.rows and not find_column(id_column, changes.before.columns):
        raise ConfigError(f"the old edition has no column {id_column!r}")
    if old.rows and new.rows and bool(old.frame) != bool(new.frame):
        raise ConfigError("only one of the editions has a known CRS: set --assume-srid")
    return changes


def write(path: str | Path, changes: Changes, batch: Source, earlier: Source | None) -> None:
    from spatial_health.outputs import changes_file

    with ExitStack() as stack:
        new = stack.enter_context(closing(batch.chunks(attributes=True)))
        old = stack.enter_context(closing(earlier.chunks(attributes=True))) if earlier else None
        changes_file.write(Path(path).expanduser(), changes, new, old)


def write_for_check(
    inputs: Inputs, evidence: Evidence, earlier: Source | None, kept: "Edition | None"
) -> list[str]:
    """Gives what a person should know of the list. A feed's rows, and a first load's, are all added.

    `kept` is the baseline with its values and shapes, if the ledger has those.
    """
    assert inputs.options.changes is not None
    if kept and _wrote_against(kept, inputs, evidence, Path(inputs.options.changes).expanduser()):
        return []
    changes, nothing = evidence.changes, Request((COUNTS, SUMMARIES)).of_nothing()
    if changes is None:
        has_earlier = evidence.load == "snapshot" and evidence.reference and evidence.reference.rows
        if has_earlier and evidence.batch.rows:
            return ["no list of changes was written: the reference cannot be compared row by row"]
        known = has_earlier and evidence.reference and SUMMARIES in evidence.reference
        changes = Changes(
            evidence.batch, evidence.reference if known and evidence.reference else nothing
        )
    write(inputs.options.changes, changes, inputs.batch, earlier)
    return [] if changes.exact else ["the list of changes has those of a sample of the rows"]


def _wrote_against(kept: "Edition", inputs: Inputs, evidence: Evidence, path: Path) -> bool:
    from spatial_health.editions.comparison import compare
    from spatial_health.outputs import edition_changes
    from spatial_health.pipeline import whole_edition

    try:
        batch = whole_edition.read(inputs, evidence.batch)
    except whole_edition.TooLarge:
        return False
    ignore = [*evidence.ignore_columns, *evidence.private_columns]
    edition_changes.write(path, compare(kept, batch, id_column=evidence.id_column, ignore=ignore))
    return True

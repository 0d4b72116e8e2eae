"""Lists what has changed between two editions, for `diff` and for the option `changes`."""

from dataclasses import replace
from pathlib import Path

from spatial_health.checks.evidence import Evidence
from spatial_health.common.names import find_column
from spatial_health.compare.changes import Changes
from spatial_health.editions.cache import Cache
from spatial_health.editions.measure import EDITION, edition_of
from spatial_health.inputs.opened import Inputs
from spatial_health.measures.base import Request
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.faults import FAULTS
from spatial_health.measures.places import PLACES
from spatial_health.model.errors import ConfigError, CouldNotCheck
from spatial_health.outputs import changes_file


def diff(inputs: Inputs) -> Changes:
    """The changes from the reference to the batch, over all rows and never a sample."""
    id_column = inputs.options.id_column
    request = Request((COUNTS, FAULTS, PLACES, EDITION), id_column=id_column, compares=True)
    old = inputs.measure_reference(request)
    assert old is not None
    before = old[EDITION].edition
    new = inputs.measure(inputs.batch, replace(request, cache=Cache(before)))
    for damage in new.damage:
        raise CouldNotCheck(f"the new edition is truncated or corrupt: {damage}")
    if id_column and old.rows and not find_column(id_column, before.attributes):
        raise ConfigError(f"the old edition has no column {id_column!r}")
    if old.rows and new.rows and bool(old.frame) != bool(new.frame):
        raise ConfigError("only one of the editions has a known CRS: set --assume-srid")
    return Changes(before, new[EDITION].edition, inputs.options.ignore_columns)


def write_for_check(path: Path, evidence: Evidence) -> list[str]:
    """Write the `changes` file and return warnings. In a feed or a first load, every row counts as added."""
    if (changes := evidence.changes) is None:
        has_earlier = evidence.load == "snapshot" and evidence.reference and evidence.reference.rows
        if has_earlier and evidence.batch.rows:
            return ["no list of changes was written: the reference cannot be compared row by row"]
        batch = evidence.batch[EDITION].edition
        earlier = edition_of(evidence.reference) if has_earlier else None
        changes = Changes(earlier or batch.take(batch["position"][:0]), batch)
    changes_file.write(path, changes)
    return [] if changes.exact else ["the list of changes covers only a sample of the rows"]

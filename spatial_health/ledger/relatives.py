"""Finds the datasets that a renamed file may belong to. Its new name would start another one."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from spatial_health.ledger.baselines import Baseline
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.identity import Portable, RunKey
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.ledger.series import Series
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.profile import Profile

_LIKENESS = 0.5
"""Minimum name similarity, from 0 to 1. Only the three closest datasets are compared."""


@dataclass(frozen=True)
class Relative:
    dataset: str
    says: str
    profile: Profile | None = None
    """Its latest edition, if only the name is similar. None if it has held this very data."""


def relatives_of(sql: Transaction, ledger: Ledger, key: RunKey, layer: str) -> Iterator[Relative]:
    for run in sql("run_held_elsewhere", **vars(key)):
        theirs = Portable.of_json(run.portable) if run.portable else None
        if key.has_data_of(run) or (theirs and key.portable.hashes & theirs.hashes):
            says = f"this data is {run.state} in dataset {run.dataset}, as batch {run.batch_id}"
            yield Relative(run.dataset, says)
    others = [row.name for row in sql("baseline_datasets", dataset="") if row.name != key.dataset]
    for name in get_close_matches(key.dataset, others, cutoff=_LIKENESS):
        baseline = Baseline(sql, Series.of(name, layer), editions=KeptEditions(ledger, name))
        if latest := next(baseline.predecessors(), None):
            says = f"its name starts a new dataset, but it has rows of dataset {name}"
            yield Relative(name, says, latest[0].profile)

"""Detects a renamed file: its name would start a new dataset, but its data is already known."""

from difflib import get_close_matches

from spatial_health.checks import loads
from spatial_health.checks.evidence import Doubt, Evidence
from spatial_health.ledger.baselines import Baseline, Viewpoint
from spatial_health.ledger.database import Ledger, Transaction
from spatial_health.ledger.identity import Portable, RunKey
from spatial_health.ledger.kept_editions import KeptEditions
from spatial_health.ledger.series import Series

_NEXT_STEP = "Check it with dataset set to {}. If it is a dataset of its own, release it."
_LIKENESS = 0.5
"""Minimum name similarity, from 0 to 1. Only the three closest datasets are compared."""


def doubt_of_first_load(
    sql: Transaction, ledger: Ledger, key: RunKey, series: Series, evidence: Evidence
) -> Doubt | None:
    for run in sql("run_held_elsewhere", **vars(key)):
        same = run.fingerprint == key.fingerprint and run.content in (key.content, None)
        if same or (run.portable and key.portable.hashes & Portable.of_json(run.portable).hashes):
            said = f"this data is {run.state} in dataset {run.dataset}, as batch {run.batch_id}"
            return Doubt(said, _NEXT_STEP.format(run.dataset))
    others = [row.name for row in sql("baseline_datasets", dataset="") if row.name != key.dataset]
    for name in get_close_matches(key.dataset, others, cutoff=_LIKENESS):
        baseline = Baseline(
            sql, Series.of(name, series.layer), Viewpoint(), KeptEditions(ledger, name)
        )
        past, _ = next(baseline.stand_ins(), (None, False))
        if past and loads.shared_rows(evidence.against(past.profile)) >= loads.NEXT_TO_NONE:
            said = f"its name starts a new dataset, but it has rows of dataset {name}"
            return Doubt(said, _NEXT_STEP.format(name))
    return None

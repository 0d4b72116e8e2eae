"""Decisions that take accepted batches out of a baseline. Each is recorded, and can be undone."""

import json
from collections.abc import Sequence
from typing import Literal

from pydantic import Json

from spatial_health.common.wording import first_few
from spatial_health.ledger import runs, seeds
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.model.profile import Profile
from spatial_health.model.report import Decision

Kind = Literal["forgotten", "reset", "restored"]


class BaselineDecision(runs.Decided):
    kind: Kind
    batch_id: str | None
    """The batch that was forgotten."""
    run_ids: Json[list[int]]
    """The runs that were removed from the baseline, or restored to it."""
    undone: bool


def listed(sql: Transaction, dataset: str | None = None) -> list[BaselineDecision]:
    """Newest first."""
    return BaselineDecision.of_rows(sql("baseline_decision_list", dataset=dataset or ""))


def reset(
    sql: Transaction, dataset: str, decision: Decision, reference: str, profile: Profile | None
) -> BaselineDecision:
    """Start again from nothing, or from a reference's profile."""
    gone = sql("baseline_forget", dataset=dataset, batch_id="", id=0)
    done = _add(sql, dataset, "reset", [run.id for run in gone], decision)
    seeds.start_from(sql, dataset, reference, profile, done.id)
    return done


def forget(
    sql: Transaction, dataset: str | None, batch_id: str, run_id: int | None, decision: Decision
) -> BaselineDecision:
    batch_id = runs.recorded_id(sql, batch_id)
    found = sql("baseline_forget", dataset=dataset or "", batch_id=batch_id, id=run_id or 0)
    if not found:
        raise ConfigError(
            f"no baseline has {f'run {run_id} of' if run_id else 'a'} batch {batch_id!r}"
        )
    # Raising rolls back the update above.
    if len(having := sorted({run.dataset for run in found})) > 1:
        raise ConfigError(
            f"several datasets have batch {batch_id!r}; pick one with --dataset: {', '.join(having)}"
        )
    if (batches := len({run.batch_number for run in found})) > 1:
        latest = [str(number) for number in sorted((run.id for run in found), reverse=True)]
        raise ConfigError(
            f"{batches:,} accepted batches have the id {batch_id!r}, since they were checked "
            f"without one; pick one with --run, as `history` lists them: {first_few(latest)}"
        )
    return _add(sql, having[0], "forgotten", [run.id for run in found], decision, batch_id)


def undo(
    sql: Transaction, dataset: str | None, number: int, decision: Decision
) -> BaselineDecision:
    """Restore the decision's batches, except those rejected or replaced since."""
    known = listed(sql, dataset)
    if not (own := next((d for d in known if d.id == number and d.kind != "restored"), None)):
        raise ConfigError(f"there is no baseline decision {number} to undo: see `history`")
    if own.undone:
        raise ConfigError(f"baseline decision {number} has been undone already")
    resets = (d for d in known if (d.dataset, d.kind, d.undone) == (own.dataset, "reset", False))
    seeds.undo(sql, own.dataset, number, is_latest=own is next(resets, None))
    back = [row.id for run_id in own.run_ids for row in sql("baseline_restore", id=run_id)]
    return _add(sql, own.dataset, "restored", back, decision, own.batch_id, undoes=number)


def _add(
    sql: Transaction,
    dataset: str,
    kind: Kind,
    run_ids: Sequence[int],
    decision: Decision,
    batch_id: str | None = None,
    undoes: int | None = None,
) -> BaselineDecision:
    about = {"dataset": dataset, "kind": kind, "batch_id": batch_id, "undoes": undoes}
    ids = json.dumps(sorted(run_ids))
    sql("baseline_decision_add", **about, run_ids=ids, **runs.columns_of(decision))
    return listed(sql, dataset)[0]

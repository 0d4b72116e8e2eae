"""Releases and rejections: which runs a decision is about, and recording it."""

from datetime import UTC, datetime
from typing import Any

from spatial_health.common.wording import first_few
from spatial_health.ledger.runs import Run, RunState, columns_of, get, of_batch, quarantine
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.model.report import Decision

_UNDOES = {RunState.RELEASED: RunState.REJECTED, RunState.REJECTED: RunState.RELEASED}


def decide(
    sql: Transaction, run: Run, kind: RunState, decision: Decision, once: bool = False
) -> Run:
    """Record the decision, and return the updated run. With `once`, nothing is learned from it."""
    about = {"run_id": run.id, "dataset": run.dataset, "kind": kind.value}
    added = sql.one("decision_add", **about, **columns_of(decision), once=int(once))
    sql("decision_apply", **about, decision_id=added.id, undoes=_UNDOES[kind].value)
    if kind == RunState.REJECTED:
        sql("decision_withdraw", run_id=run.id)
    return get(sql, run.id)


def release(sql: Transaction, *, by: str, reason: str, once: bool = False, **which: Any) -> None:
    """Release the runs that `to_decide` finds."""
    decision = Decision(by=by, reason=reason, at=datetime.now(UTC))
    for run in to_decide(sql, RunState.RELEASED, **which):
        decide(sql, run, RunState.RELEASED, decision, once)


def to_decide(
    sql: Transaction, kind: RunState, *, dataset: str | None, batch_id: str | None, **which: Any
) -> list[Run]:
    """The batch's runs to decide on: those in quarantine, or else those with the opposite state."""
    verb = "release" if kind == RunState.RELEASED else "reject"
    if not (batch_id or which.get("run_id")):
        batch_id = _only_one_waiting(sql, dataset, verb)
    found = of_batch(sql, dataset=dataset, batch_id=batch_id, **which)
    accepted = [RunState.PASSED] if (kind == RunState.REJECTED) else []
    waiting, done, other_way = (
        [run for run in found if run.state in states]
        for states in ([RunState.QUARANTINED], [kind], [_UNDOES[kind], *accepted])
    )
    # A command that is run twice must not go on to undo the decisions on the other items.
    chosen = waiting or ([] if done else other_way)
    if len(datasets := sorted({run.dataset for run in chosen})) > 1:
        raise ConfigError(
            f"batch {chosen[0].batch_id!r} is in several datasets; "
            f"name each with --dataset: {', '.join(datasets)}"
        )
    if not chosen:
        run = max(done or found, key=lambda run: (run.report.verdict.holds, run.id))
        problem = f"nothing to {verb}: batch {run.batch_id!r} {_why_not(run)}"
        if other_way:
            problem += f"; to {verb} what was {other_way[0].state}, add --run {other_way[0].id}"
        raise ConfigError(problem)
    return chosen


def _only_one_waiting(sql: Transaction, dataset: str | None, verb: str) -> str:
    batches = [*dict.fromkeys(run.batch_id for run in quarantine(sql, dataset=dataset))]
    if len(batches) != 1:
        has = f"{len(batches)} batches in quarantine ({first_few(batches)})"
        raise ConfigError(
            f"name the batch to {verb} with --batch-id: "
            f"dataset {dataset!r} has {has if batches else 'none in quarantine'}"
        )
    return batches[0]


def _why_not(run: Run) -> str:
    if run.decision:
        return f"was already {run.state} by {run.decision.by}: {run.decision.reason}"
    if run.state == RunState.SUPERSEDED:
        return f"has been judged again since run {run.id}; look at it again before you decide"
    if run.state == RunState.FAILED:
        return "failed, and must be fixed; it can be neither released nor rejected"
    return "passed"

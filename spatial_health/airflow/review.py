"""Acts on a review answer. A decision is recorded only on the run that the user was shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from spatial_health.ledger import decisions, runs
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import Run, RunState
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.base import Frozen
from spatial_health.model.errors import printable
from spatial_health.model.report import Decision, Report, Verdict

APPROVE, REJECT, CHECK_AGAIN = "Approve", "Reject", "Check again"
EXPIRED = (
    "Nobody answered in time, so the request has expired. Clear the task to check and ask again."
)


@dataclass(frozen=True)
class Rejection:
    """A rejection in force for a run's data, possibly made on another batch with the same data."""

    id: int
    said: str

    @classmethod
    def of(cls, sql: Transaction, run_id: int) -> "Rejection | None":
        if not (row := sql.one("rejection_of_data", id=run_id)):
            return None
        said = f"this data was rejected in batch {row.batch_id} by {row.decided_by}: {row.reason}"
        return cls(row.id, said)


class Answer(Frozen):
    run_id: int
    recorded_at: datetime
    """When the awaited run was recorded. A restored ledger may have reused its id."""
    option: str | None
    """None if nobody answered in time."""
    by: str
    at: datetime
    reason: str | None
    named_run: str | None
    """The run that the review page showed, or that Airflow's form first asked about."""
    overrules: str | None = None
    """The id of the rejection that the user has seen and overrides."""

    @classmethod
    def of(cls, event: Mapping[str, Any], run_id: int, recorded_at: datetime) -> "Answer":
        user, form = event.get("responded_by_user") or {}, event.get("params_input") or {}
        chosen = list(event.get("chosen_options") or ())
        return cls(
            run_id=run_id,
            recorded_at=recorded_at,
            option=chosen[0] if user and len(chosen) == 1 else None,
            by=user.get("name") or user.get("id") or "",
            at=event.get("responded_at") or datetime.now(UTC),
            reason=printable(str(form["reason"] or "").strip()) if "reason" in form else None,
            overrules=str(form["overrules"]) if form.get("overrules") else None,
            named_run=str(form["run"]) if "run" in form else None,
        )


@dataclass(frozen=True)
class Step:
    report: Report
    asks: bool
    """Whether the task now waits for a review."""
    remark: str = ""
    """The outcome of the last answer."""

    @classmethod
    def after_check(cls, report: Report, remark: str = "") -> "Step":
        return cls(report, report.verdict == Verdict.SKIP and not report.rejection, remark)


def act_on(
    answer: Answer, ledger: Ledger, check: Callable[[], Report], recall: Callable[[Run], Report]
) -> Step:
    """Apply the answer. `check` checks the current data, and `recall` loads a recorded run's report."""
    with ledger.reading() as sql:
        shown = runs.find(sql, answer.run_id, answer.recorded_at)
        rejection = Rejection.of(sql, answer.run_id)
    if shown is None:
        return Step.after_check(check(), f"Run {answer.run_id} is no longer in the ledger.")
    if answer.option == CHECK_AGAIN:
        return Step.after_check(check(), f"{answer.by} had it checked again.")
    if answer.option not in (APPROVE, REJECT):
        if shown.state == RunState.RELEASED:
            return Step.after_check(check(), f"Nobody answered, but run {shown.id} was released.")
        return Step(recall(shown), asks=False, remark=EXPIRED)
    if lack := _lack(answer, shown, rejection):
        return Step(recall(shown), asks=True, remark=f"{answer.option} was not recorded: {lack}")

    if answer.option == REJECT:
        run, remark = _record(ledger, answer, RunState.REJECTED)
        return Step.after_check(recall(run) if run.state == RunState.REJECTED else check(), remark)
    # A new check returns the same run id only if the data and its breaches are unchanged.
    if (report := check()).run_id != shown.id:
        remark = f"{APPROVE} released nothing: the result is no longer that of run {shown.id}."
        return Step.after_check(report, remark)
    run, remark = _record(ledger, answer, RunState.RELEASED)
    return Step.after_check(check() if run.state == RunState.RELEASED else recall(run), remark)


def _lack(answer: Answer, shown: Run, rejection: Rejection | None) -> str | None:
    """Why the answer cannot be recorded, or None if it can."""
    if answer.named_run not in (None, str(shown.id)):
        return f"it was about run {answer.named_run}, and the task waits on run {shown.id}."
    if answer.reason == "":
        return "it had no reason."
    if answer.option == APPROVE and rejection and answer.overrules != str(rejection.id):
        return f"{rejection.said}."
    return None


def _record(ledger: Ledger, answer: Answer, kind: RunState) -> tuple[Run, str]:
    """Record the decision. Returns the updated run and a message."""
    reason = answer.reason or f"{'approved' if kind == RunState.RELEASED else kind} in Airflow"
    with ledger.writing() as sql:
        run = runs.get(sql, answer.run_id)
        remark = f"{answer.by} {kind} run {run.id}."
        if earlier := run.decision:
            was = f"run {run.id} was {run.state} by {earlier.by}: {earlier.reason}"
            if run.state == kind:
                return run, f"{answer.option} changed nothing: {was}"
            if earlier.at > answer.at:
                return run, f"{answer.option} was not recorded: later, {was}"
            remark += f" Before that, {was}"
        decision = Decision(by=answer.by, reason=reason, at=answer.at)
        return decisions.decide(sql, run, kind, decision), remark

"""Whether data, or a run that once passed, is accepted now."""

from typing import Any

from spatial_health.ledger import runs
from spatial_health.ledger.identity import content_of, coordinates_of, public_fingerprint
from spatial_health.ledger.runs import Run, RunState
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.profile import Profile
from spatial_health.model.verification import Verification


def of_data(sql: Transaction, dataset: str, batch_id: str | None, profile: Profile) -> Verification:
    """Use the latest verdict or decision on this data: from this batch, or else from any."""
    hashes = {"coordinates": coordinates_of(profile), **content_of(sql, dataset, profile)}
    fingerprint = public_fingerprint(hashes["coordinates"], hashes["content"])
    about: dict[str, Any] = {"dataset": dataset, "fingerprint": fingerprint}
    if not (row := sql.one("run_of_hashes", dataset=dataset, batch_id=batch_id or "", **hashes)):
        within = (f"batch {batch_id} of " if batch_id else "") + f"dataset {dataset}"
        return Verification(accepted=False, why=f"no run of {within} has judged this data", **about)
    run = runs.get(sql, row.id)
    why = _objection(run)
    # An empty batch that is allowed passes without entering the baseline.
    if not (why or row.in_baseline or (run.latest and not run.report.features)):
        why = f"batch {run.batch_id} passed with it, but has been replaced or taken out of the baseline"
        why += ": check it again" if run.latest and run.state == RunState.RELEASED else ""
    return Verification(
        accepted=not why,
        why=why or f"it passed as batch {run.batch_id}, in run {run.id}",
        run_id=run.id,
        batch_id=run.batch_id,
        **about,
    )


def since_it_passed(sql: Transaction, run: Run) -> str | None:
    """Why a passed run no longer stands: a rejection, or a later held run of its batch."""
    later = [] if run.latest else runs.history(sql, dataset=run.dataset, batch_id=run.batch_id)
    own = (each for each in later if each.latest and each.item == run.item)
    # Without a batch id, other data at the same path is another batch.
    again = [
        each
        for each in own
        if run.report.batch_id or each.report.fingerprint == run.report.fingerprint
    ]
    return next(filter(None, map(_objection, [run, *again])), None)


def _objection(run: Run) -> str | None:
    if run.state == RunState.REJECTED and run.decision:
        return f"batch {run.batch_id} was rejected by {run.decision.by}: {run.decision.reason}"
    if not run.report.verdict.holds:
        return None
    if run.state == RunState.RELEASED:
        return f"batch {run.batch_id} was released, and is accepted once it has been checked again"
    return f"batch {run.batch_id} is held by run {run.id}, for {run.report.why}"

"""Turns a report into a task state, and into the summary that goes to XCom."""

from typing import Any

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from spatial_health.model.errors import printable
from spatial_health.model.report import Report, Verdict


def conclude(report: Report, summary: dict[str, Any]) -> dict[str, Any]:
    """Skip or fail the task if the batch is held. Otherwise return the task's result."""
    if report.verdict == Verdict.SKIP:
        state = "Rejected" if report.rejection else "Quarantined"
        raise AirflowSkipException(printable(f"{state}. {report.why}"))
    if report.verdict == Verdict.FAIL:
        raise AirflowFailException(printable(report.why))
    return summary


def summary_of(report: Report) -> dict[str, Any]:
    """The report without rows and details, kept small because XCom is in Airflow's database."""
    whole = report.to_dict()
    kept = ["verdict", "features", "metrics", "causes", "source", "dataset", "batch_id", "run_id"]
    kept += ["fingerprint"]
    kept += ["release", "rejection", "release_command", "reject_command"]
    checks = [
        {key: check[key] for key in ("name", "verdict", "message")} for check in whole["checks"]
    ]
    layers = {
        name: {"verdict": own.verdict.value, "features": own.features, "why": own.why}
        for name, own in report.layers.items()
    }
    more = {"why": report.why, "checks": checks} | ({"layers": layers} if layers else {})
    return {key: whole[key] for key in kept} | more

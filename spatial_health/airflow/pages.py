"""The plugin's web pages for a gate task. They require read access to its DAG."""

import logging
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote, urlencode

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse

from spatial_health.airflow import compat, links
from spatial_health.airflow.operator import REPORT_KEY
from spatial_health.airflow.recorded_run import RECORDED_KEY, RecordedRun
from spatial_health.airflow.review import Rejection
from spatial_health.config.datasets import LEDGER_VARIABLE
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import Run
from spatial_health.model.errors import first_line, printable, redact
from spatial_health.outputs import html_report
from spatial_health.pipeline.emit import recalled, recorded_page

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    # Prevents clickjacking of the review buttons.
    "Content-Security-Policy": "frame-ancestors 'self'",
}
_WAITING = "awaiting_input", "deferred"
_ENDED = "success", "skipped", "failed", "upstream_failed", "removed"

app = FastAPI(dependencies=[Depends(compat.may_read_dag())], openapi_url=None)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Gate:
    """What the task's last try left in XCom."""

    summary: dict[str, Any]
    recorded: RecordedRun | None

    def in_ledger(self) -> tuple[Ledger, Run] | None:
        try:
            return self.recorded.find() if self.recorded else None
        except Exception as error:  # Airflow connections raise their own exception types
            _log.warning("Cannot read the gate's ledger: %s", redact(first_line(error)))
            return None


class _Task(NamedTuple):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int = -1


def _gate(task: Annotated[_Task, Depends(_Task)]) -> _Gate | None:
    summary, recorded = (
        compat.stored_xcom(key, **task._asdict()) for key in (REPORT_KEY, RECORDED_KEY)
    )
    if not (isinstance(summary, dict) and "why" in summary):
        return None
    return _Gate(summary, RecordedRun.model_validate(recorded) if recorded else None)


@app.exception_handler(HTTPException)
def _refusal(request: Request, error: HTTPException) -> Response:
    if error.status_code == 401 and "text/html" in request.headers.get("accept", ""):
        here = urlencode({"next": f"{request.url.path}?{request.url.query}"})
        return RedirectResponse(f"{links.airflow_path()}/api/v2/auth/login?{here}")
    return PlainTextResponse(error.detail, error.status_code, _HEADERS)


@app.get("/report")
def report(gate: Annotated[_Gate | None, Depends(_gate)]) -> Response:
    """The HTML report of the task's run, with its current state."""
    if gate is None:
        raise HTTPException(404, "This task has no report. It may be checking the batch now.")
    if gate.summary["verdict"] is None:
        return HTMLResponse(html_report.without_verdict(gate.summary["why"]), headers=_HEADERS)
    if found := gate.in_ledger():
        ledger, run = found
        run = recalled(ledger, run, None, bool(gate.recorded and gate.recorded.show_values))
        return HTMLResponse(recorded_page(ledger, run), headers=_HEADERS)
    raise HTTPException(
        503,
        f"{_result(gate.summary)}\n\nThe API server cannot read the whole report from the ledger, "
        f"and its log says why. It needs the gate's ledger_conn_id, the same SQLite file, or its own "
        f"{LEDGER_VARIABLE}. The task's log has the report as text.",
    )


@app.get("/review")
def review(task: Annotated[_Task, Depends(_Task)]) -> Response:
    """The report with a review form, which posts to Airflow's API as the signed-in user."""
    dag, run, name, index = (quote(str(part), safe="") for part in task)
    answers = f"dags/{dag}/dagRuns/{run}/taskInstances/{name}/{index}/hitlDetails"
    page = html_report.filled(
        "review.html.jinja",
        scripts=["review.js"],
        subject=f"{task.dag_id}, {task.run_id}",
        state_url=links.in_plugin("state", task),
        report_url=links.in_plugin("report", task),
        answer_url=f"{links.airflow_path()}/api/v2/{answers}",
    )
    return HTMLResponse(page, headers=_HEADERS)


@app.get("/state")
def state(
    task: Annotated[_Task, Depends(_Task)],
    may_answer: Annotated[bool, Depends(compat.may_answer())],
) -> Response:
    """The current state for the review page, as JSON."""
    # Read the state before the XComs, so that a waiting task is never shown with an earlier run.
    task_state = compat.task_state(**task._asdict())
    gate = _gate(task)
    found: dict[str, Any] = {
        "waits": False,
        "may_answer": may_answer,
        "run": None,
        "rejection": None,
        "remark": "",
    }
    if gate is None or task_state not in (*_WAITING, *_ENDED):
        return JSONResponse(found | {"status": "The task is checking the batch."}, headers=_HEADERS)
    status = _result(gate.summary)
    if recorded := gate.recorded:
        found |= {"run": recorded.run_id, "remark": recorded.remark}
        found["waits"] = task_state in _WAITING
    if in_ledger := gate.in_ledger():
        ledger, run = in_ledger
        with ledger.reading() as sql:
            found["rejection"] = (rejection := Rejection.of(sql, run.id)) and vars(rejection)
        if decision := run.decision:
            status = f"Run {run.id} was {run.state} by {decision.by}: {decision.reason}"
    return JSONResponse(found | {"status": printable(status), "has_result": True}, headers=_HEADERS)


def _result(summary: dict[str, Any]) -> str:
    if summary["verdict"] is None:
        return f"The last try reached no verdict: {summary['why']}"
    outcome = "passed" if summary["verdict"] == "pass" else f"is held for {summary['why']}"
    return f"Run {summary['run_id']} {outcome}"

"""What the plugin serves of a gate's task, to those who may read its DAG."""

import html
import logging
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse

from spatial_health.airflow import compat, links
from spatial_health.airflow.operator import REPORT_KEY
from spatial_health.airflow.recorded_run import RECORDED_KEY, RecordedRun
from spatial_health.config.datasets import LEDGER_VARIABLE
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.runs import Run
from spatial_health.model.errors import first_line, printable, redact
from spatial_health.outputs import html_report
from spatial_health.pipeline.emit import recorded_page

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_WIDTH = 300
"""Airflow shrinks a wider picture."""
_LINE_HEIGHT, _LINE_LENGTH, _MOST_LINES = 16, 39, 8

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
        except Exception as error:  # Airflow's connections have errors of their own
            _log.warning("Cannot read the gate's ledger: %s", redact(first_line(error)))
            return None


def _gate(dag_id: str, run_id: str, task_id: str, map_index: int = -1) -> _Gate:
    summary, recorded = (
        compat.stored_xcom(dag_id, run_id, task_id, map_index, key)
        for key in (REPORT_KEY, RECORDED_KEY)
    )
    if not (isinstance(summary, dict) and "why" in summary):
        raise HTTPException(404, "This task has no report. It may be checking the batch now.")
    return _Gate(summary, RecordedRun.model_validate(recorded) if recorded else None)


@app.exception_handler(HTTPException)
def _refusal(request: Request, error: HTTPException) -> Response:
    if error.status_code == 401 and "text/html" in request.headers.get("accept", ""):
        here = urlencode({"next": f"{request.url.path}?{request.url.query}"})
        return RedirectResponse(f"{links.airflow_path()}/api/v2/auth/login?{here}")
    return PlainTextResponse(error.detail, error.status_code, _HEADERS)


@app.get("/report")
def report(gate: Annotated[_Gate, Depends(_gate)]) -> Response:
    """The page of the task's run, in the state that it has now."""
    if gate.summary["verdict"] is None:
        return HTMLResponse(html_report.without_verdict(gate.summary["why"]), headers=_HEADERS)
    if found := gate.in_ledger():
        return HTMLResponse(recorded_page(*found), headers=_HEADERS)
    raise HTTPException(
        503,
        f"{_result(gate.summary)}\n\nThe API server cannot read the whole report from the ledger, "
        f"and its log says why. It needs the gate's ledger_conn_id, the same SQLite file, or its own "
        f"{LEDGER_VARIABLE}. The task's log has the report as text.",
    )


@app.get("/news")
def news(gate: Annotated[_Gate, Depends(_gate)], since: int) -> Response:
    """What has happened since a request for review was written, as a picture for its text."""
    lines: list[str] = []
    for paragraph in map(printable, _news(gate, since)):
        lines += ["", *textwrap.wrap(paragraph, _LINE_LENGTH, max_lines=_MOST_LINES)]
    policy = {"Content-Security-Policy": "default-src 'none'"}
    return Response(_picture(lines[1:]), media_type="image/svg+xml", headers=_HEADERS | policy)


def _result(summary: dict[str, Any]) -> str:
    outcome = "passed" if summary["verdict"] == "pass" else f"is held for {summary['why']}"
    return f"Run {summary['run_id']} {outcome}"


def _news(gate: _Gate, since: int) -> Iterator[str]:
    summary = gate.summary
    if gate.recorded and gate.recorded.remark:
        yield gate.recorded.remark
    if summary["verdict"] is None:
        yield f"The last try reached no verdict: {summary['why']}"
    elif summary["run_id"] != since:
        yield f"The rest of this request is about run {since}, and is out of date."
        yield _result(summary)
        if summary["release_command"]:
            yield f"To decide on it, read the report, and set Run number to {summary['run_id']}."
    if (found := gate.in_ledger()) and (decision := (run := found[1]).decision):
        yield f"Run {run.id} stands {run.state} by {decision.by}: {decision.reason}"


def _picture(lines: list[str]) -> str:
    height = (len(lines) + 1) * _LINE_HEIGHT if lines else 1
    texts = "".join(
        f'<text x="8" y="{number * _LINE_HEIGHT + 5}">{html.escape(line)}</text>'
        for number, line in enumerate(lines, 1)
    )
    ground = '<rect width="100%" height="100%" rx="6" fill="#ffd98a"/>' if lines else ""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="monospace" font-size="12">{ground}{texts}</svg>'
    )

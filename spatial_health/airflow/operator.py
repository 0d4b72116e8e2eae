"""The gate's one task: runs the check, and turns its verdict into a task state."""

import json
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from airflow.sdk import BaseHook, BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from spatial_health.airflow import storage
from spatial_health.config.options import OUTPUT_FILES, Options
from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError, printable
from spatial_health.model.report import Report, Verdict
from spatial_health.pipeline.inputs import Caller, Inputs, resolve_options
from spatial_health.pipeline.run import run

if TYPE_CHECKING:
    import psycopg

REPORT_KEY = "report"
VERDICT_KEY = "verdict"
_ITEM_NAME = "spatial_health_item"


class SpatialHealthOperator(BaseOperator):
    """Use it through `SpatialHealthGate`, which also guards the tasks downstream."""

    # `dsn` and `ledger` may contain passwords, so they stay out of what Airflow stores and shows.
    template_fields: Sequence[str] = ("options", "conn_id", "ledger_conn_id", "storage_conn_id")
    template_fields_renderers = {"options": "json"}  # noqa: RUF012 (as in the base class)
    custom_operator_name = "Spatial health check"
    ui_color = "#d7f0e0"

    def __init__(
        self,
        *,
        options: dict[str, Any],
        dsn: str | None,
        ledger: str | Path | None,
        conn_id: str | None,
        ledger_conn_id: str | None,
        storage_conn_id: str | None,
        repair_within: float | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.options = options
        self.conn_id = conn_id
        self.ledger_conn_id = ledger_conn_id
        self.storage_conn_id = storage_conn_id
        self.repair_within = repair_within
        self.allowed: set[str] = set()
        self._secrets = {"dsn": dsn, "ledger": ledger}
        self._connections: list[psycopg.Connection[Any]] = []
        self._killed = False

    def execute(self, context: Context) -> dict[str, Any]:
        ti = context["ti"]
        path = self.options.get("path")
        item = {"map_index": ti.map_index, "path": storage.as_text(path)}
        self._name_map_index(context, item["path"] or self.options.get("batch_id"))
        try:
            report = self._check(context)
        except SpatialHealthError as error:
            ti.xcom_push(REPORT_KEY, item | {"verdict": None, "why": str(error)})
            if isinstance(error, ConfigError):
                raise AirflowFailException(str(error)) from None
            raise

        from spatial_health.outputs import text

        headline, *details = filter(None, text.render(report).plain.splitlines())
        (self.log.warning if report.verdict.holds else self.log.info)("%s", headline)
        for line in details:
            self.log.info("%s", line)
        summary = item | _summary(report)
        ti.xcom_push(REPORT_KEY, summary)
        ti.xcom_push(VERDICT_KEY, report.verdict.value)
        if report.verdict == Verdict.SKIP:
            raise AirflowSkipException(printable(f"Quarantined. {report.why}"))
        if report.verdict == Verdict.FAIL:
            raise AirflowFailException(printable(report.why))
        return summary

    def _name_map_index(self, context: Any, name: object) -> None:
        """Lets the UI list mapped gates by file or batch, and not by number."""
        if (
            name
            and context["ti"].map_index not in (None, -1)
            and not context.get("map_index_template")
        ):
            context[_ITEM_NAME] = re.split(r"[/\\]", str(name).rstrip("/"))[-1][:200]
            context["map_index_template"] = f"{{{{ {_ITEM_NAME} }}}}"

    def _check(self, context: Context) -> Report:
        secrets = {k: self.render_template(v, context) for k, v in self._secrets.items() if v}
        given = self.options | secrets
        for name, value in given.items():
            # A missing XCom or parameter renders as None, which must not mean "not set".
            if value is None or value == "None":
                raise ConfigError(f"{name} rendered empty")

        connect_ledger = None
        if self.ledger_conn_id:
            connection = BaseHook.get_connection(self.ledger_conn_id)
            if connection.conn_type == "sqlite":
                given["ledger"] = connection.host or connection.schema or ""
            else:
                connect_ledger = partial(self._connect, self.ledger_conn_id)

        paths = {
            name: given[name] for name in ("path", "reference", *OUTPUT_FILES) if name in given
        }
        options = resolve_options(
            given | {name: storage.as_text(path) for name, path in paths.items()},
            Caller(connect=partial(self._connect, self.conn_id) if self.conn_id else None),
        )
        with ExitStack() as stack:
            inputs_to_read = {
                name: storage.to_read(paths.get(name, value))
                for name in ("path", "reference")
                if (value := getattr(options, name))
            }
            outputs = {
                name: stack.enter_context(
                    storage.uploading(paths.get(name, value), self.storage_conn_id)
                )
                for name in OUTPUT_FILES
                if (value := getattr(options, name))
            }
            caller = Caller(
                connect=partial(self._connect, self.conn_id)
                if self.conn_id
                else partial(self._open, options.dsn),
                connect_ledger=connect_ledger,
                progress=self._stop_if_killed,
                open_store=storage.opener(self.storage_conn_id, *paths.values()),
            )
            options = options.model_copy(
                update=inputs_to_read | outputs | self._names(options, context)
            )
            report = run(options, caller)
            return run(options, caller) if self._repaired(report, options, caller) else report

    def _repaired(self, report: Report, options: Options, caller: Caller) -> bool:
        holding = [check.name for check in report.checks if check.holds]
        if self.repair_within is None or options.path or holding != ["validity"]:
            return False
        from spatial_health.remedies import repair_table

        with Inputs(options, caller, writable=True) as inputs:
            outcome = repair_table.repair(inputs.batch_table, self.repair_within, apply=True)
        for line in outcome.lines():
            self.log.warning("%s", printable(line))
        return outcome.repaired > 0

    def _names(self, options: Options, context: Context) -> dict[str, str]:
        """The files that one DAG run gates are the items of one batch, of one dataset."""
        if not options.path:
            return {}
        gate = self.task_id.removesuffix(".check").removesuffix("spatial_health_gate").strip(".")
        dataset = ".".join(filter(None, (self.dag_id, gate)))
        return {
            "batch_id": options.batch or context["run_id"],
            "dataset": options.dataset or dataset,
        }

    def _connect(self, conn_id: str) -> "psycopg.Connection[Any]":
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        from spatial_health.sources.postgis.connection import connection_defaults

        hook = PostgresHook(postgres_conn_id=conn_id)
        extras = connection_defaults() | hook.connection.extra_dejson
        hook.connection.extra = json.dumps(extras)
        self._connections.append(connection := cast("psycopg.Connection[Any]", hook.get_conn()))
        return connection

    def _open(self, dsn: str | None) -> "psycopg.Connection[Any]":
        from spatial_health.sources.postgis.connection import connect

        self._connections.append(connection := connect(dsn))
        return connection

    def _stop_if_killed(self, *_progress: object) -> None:
        if self._killed:
            raise CouldNotCheck("the task was stopped")

    def on_kill(self) -> None:
        self._killed = True
        for connection in self._connections:
            with suppress(Exception):  # the task is ending either way
                connection.cancel_safe(timeout=5)


def _summary(report: Report) -> dict[str, Any]:
    """The report without its rows and details: XCom lives in Airflow's own database."""
    whole = report.to_dict()
    kept = ("verdict", "features", "metrics", "causes", "source", "dataset", "batch_id")
    checks = [
        {key: check[key] for key in ("name", "verdict", "message")} for check in whole["checks"]
    ]
    return {key: whole[key] for key in kept} | {"why": report.why, "checks": checks}

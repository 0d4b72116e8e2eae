"""The gate's one task: runs the check, and turns its verdict into a task state."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, cast

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException
from airflow.sdk.log import mask_secret

from spatial_health.airflow import connections, kept_answers, links, review, storage, verdicts
from spatial_health.airflow.checking import Checker
from spatial_health.airflow.recorded_run import RECORDED_KEY, RecordedRun
from spatial_health.airflow.review import Answer
from spatial_health.config.datasets import for_ledger
from spatial_health.config.options import Options
from spatial_health.config.output_files import OUTPUT_FILES
from spatial_health.inputs.caller import Caller
from spatial_health.model.errors import ConfigError, CouldNotCheck, SpatialHealthError, printable
from spatial_health.model.report import Report
from spatial_health.pipeline.run import resolve_options, sparing_outputs

REPORT_KEY = "report"
VERDICT_KEY = "verdict"
_ITEM_NAME = "spatial_health_item"


class SpatialHealthOperator(BaseOperator):
    """Use it through `SpatialHealthGate`, which also guards the tasks downstream."""

    # `dsn`, `ledger` and `notify` may hold secrets, and Airflow stores and shows template fields.
    template_fields: Sequence[str] = (
        "options",
        "conn_id",
        "ledger_conn_id",
        "storage_conn_id",
        "report_url",
    )
    template_fields_renderers = {"options": "json"}  # noqa: RUF012 (as in the base class)
    operator_extra_links = (links.ReportLink(),)
    custom_operator_name = "Spatial health check"
    ui_color = "#d7f0e0"

    def __init__(
        self,
        *,
        options: dict[str, Any],
        dsn: str | None,
        ledger: str | Path | None,
        notify: str | Sequence[str] | None,
        conn_id: str | None,
        ledger_conn_id: str | None,
        storage_conn_id: str | None,
        repair_within: float | None,
        review_within: timedelta | None,
        report_url: str | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.options = options
        self.conn_id = conn_id
        self.ledger_conn_id = ledger_conn_id
        self.storage_conn_id = storage_conn_id
        self.repair_within = repair_within
        self.review_within = review_within
        self.report_url = report_url
        self.allowed: set[str] = set()
        self.report_link: str | None = None
        """The URL of this try's report, if any."""
        self._secrets = {"dsn": dsn, "ledger": ledger, "notify": notify}
        self._connections = connections.Connections()
        self._lineage: Callable[[], Any] | None = None
        self._killed = False

    def render_template_fields(self, context: Context, jinja_env: Any = None) -> None:
        """Also mask the secrets in signed URLs, because Airflow displays the rendered options."""
        super().render_template_fields(context, jinja_env)
        for secret in storage.secrets_in(*leaves(self.options)):
            mask_secret(secret)

    def execute(self, context: Context) -> dict[str, Any]:
        return self._gate(context, kept_answers.left_over(context) if self.review_within else None)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        """Resumes the task when its review has an answer, or has timed out."""
        ti = context["ti"]
        if not (left := ti.xcom_pull(self.task_id, key=RECORDED_KEY, map_indexes=ti.map_index)):
            self.log.warning("It is not known which run the answer is about, so it is not used.")
            return self._gate(context, None)
        asked = RecordedRun.model_validate(left)
        return self._gate(context, Answer.of(event, asked.run_id, asked.recorded_at))

    def _gate(self, context: Context, answer: Answer | None) -> dict[str, Any]:
        with kept_answers.until_done(context, answer), self._resolved(context) as (options, caller):
            checker = Checker(
                options=options,
                caller=caller,
                given=self.options,
                storage_conn_id=self.storage_conn_id,
                repair_within=self.repair_within,
                warn=self.log.warning,
            )
            if answer:
                step = review.act_on(answer, checker.ledger, checker.check, checker.recall)
                self.log.info("%s", printable(step.remark))
            else:
                step = review.Step.after_check(checker.check())
            self._leave_link(step, checker, context)
        summary = self._publish(step.report, options, caller, context)
        if self.review_within and step.asks:
            from spatial_health.airflow import request

            own_page = self.report_url if options.report else None
            request.ask(context, step.report, own_page, self.review_within)
        return verdicts.conclude(step.report, summary)

    def get_openlineage_facets_on_complete(self, task_instance: object) -> Any:
        """The OpenLineage provider calls this after a success, a skip and a failure."""
        return self._lineage and self._lineage()

    def named_ledger(self, summary: dict[str, Any], context: Context) -> str | Path | None:
        """The ledger named in the gate's options or config file, for use by a downstream task."""
        if own := self._secrets["ledger"]:
            return cast("str | Path", self.render_template(own, context))
        file = self.render_template(self.options.get("config"), context)
        return for_ledger({"dataset": summary["dataset"], "config": file}).ledger

    def on_kill(self) -> None:
        self._killed = True
        self._connections.cancel()

    @contextmanager
    def _resolved(self, context: Context) -> Iterator[tuple[Options, Caller]]:
        """Yield the run's options. An error in the block goes to XCom, then fails or retries the task."""
        item = self._item(context)
        self._name_map_index(context, item["path"] or self.options.get("batch_id"))
        try:
            yield self._resolve(context)
        except SpatialHealthError as error:
            context["ti"].xcom_push(REPORT_KEY, item | {"verdict": None, "why": str(error)})
            if isinstance(error, ConfigError):
                raise AirflowFailException(str(error)) from None
            raise

    def _item(self, context: Context) -> dict[str, Any]:
        path = storage.as_text(self.options.get("path"))
        return {"map_index": context["ti"].map_index, "path": path}

    def _name_map_index(self, context: Any, name: object) -> None:
        """Label mapped gates in the UI by file or batch instead of by index."""
        if (
            name
            and context["ti"].map_index not in (None, -1)
            and not context.get("map_index_template")
        ):
            context[_ITEM_NAME] = re.split(r"[/\\]", str(name).rstrip("/"))[-1][:200]
            context["map_index_template"] = f"{{{{ {_ITEM_NAME} }}}}"

    def _resolve(self, context: Context) -> tuple[Options, Caller]:
        secrets = {k: self.render_template(v, context) for k, v in self._secrets.items() if v}
        given = self.options | secrets
        _require_rendered(given)

        connect = partial(self._connections.open, self.conn_id)
        connect_ledger = None
        if self.ledger_conn_id:
            given["ledger"], connect_ledger = self._connections.ledger(self.ledger_conn_id)

        paths = {
            name: given[name] for name in ("path", "reference", *OUTPUT_FILES) if name in given
        }
        options = resolve_options(
            given | {name: storage.as_text(path) for name, path in paths.items()},
            Caller(connect=connect if self.conn_id else None),
        )
        if self.review_within and not (options.ledger and options.record):
            raise ConfigError("review needs a ledger to record the decision in: set ledger_conn_id")
        inputs_to_read = {
            name: storage.to_read(paths.get(name, value))
            for name in ("path", "reference")
            if (value := getattr(options, name))
        }
        # Off by default: users who can read Airflow's logs may lack access to the data.
        shown = {"show_values": options.given.get("show_values", False)}
        options = options.model_copy(update=inputs_to_read | self._names(options, context) | shown)
        return sparing_outputs(options), Caller(
            connect=partial(connect, options.dsn),
            connect_ledger=connect_ledger,
            progress=self._stop_if_killed,
            open_store=storage.opener(self.storage_conn_id, *paths.values()),
        )

    def _leave_link(self, step: review.Step, checker: Checker, context: Context) -> None:
        options = checker.options
        if options.report:
            self.log.info("The HTML report is at %s", printable(str(options.report)))
            self.report_link = self.report_url or links.web_address(str(options.report))
        if run_id := step.report.run_id:
            recorded = RecordedRun.of(
                checker.ledger,
                run_id,
                conn_id=self.ledger_conn_id,
                remark=step.remark,
                map_index=-1 if (index := context["ti"].map_index) is None else index,
                show_values=options.show_values,
            )
            context["ti"].xcom_push(RECORDED_KEY, recorded.model_dump(mode="json"))
            page = "review" if self.review_within and step.asks else "report"
            self.report_link = self.report_link or links.served(page, context["ti"])

    def _publish(
        self, report: Report, options: Options, caller: Caller, context: Context
    ) -> dict[str, Any]:
        """Publish the report to the log and XCom, and prepare it for OpenLineage."""
        from spatial_health.outputs import text

        headline, *details = filter(None, text.render(report).plain.splitlines())
        (self.log.warning if report.verdict.holds else self.log.info)("%s", headline)
        for line in details:
            self.log.info("%s", line)
        summary = (
            self._item(context) | verdicts.summary_of(report) | {"report_url": self.report_link}
        )
        context["ti"].xcom_push(REPORT_KEY, summary)
        context["ti"].xcom_push(VERDICT_KEY, report.verdict.value)

        # A closure, because the provider may serialize task attributes and these hold passwords.
        def lineage_of_this() -> Any:
            from spatial_health.airflow import lineage

            return lineage.of(self, report, options, caller)

        self._lineage = lineage_of_this
        return summary

    def _names(self, options: Options, context: Context) -> dict[str, str]:
        """The default batch id and dataset for files: all files of one DAG run form one batch."""
        if not options.path:
            return {}
        gate = self.task_id.removesuffix(".check").removesuffix("spatial_health_gate").strip(".")
        dataset = ".".join(filter(None, (self.dag_id, gate)))
        return {
            "batch_id": options.batch or context["run_id"],
            "dataset": options.dataset or dataset,
        }

    def _stop_if_killed(self, *_progress: object) -> None:
        if self._killed:
            raise CouldNotCheck("the task was stopped")


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part)
    else:
        yield value


def _require_rendered(options: Mapping[str, Any], within: str = "") -> None:
    """A missing XCom or parameter renders as None, which must not mean "not set"."""
    for name, value in options.items():
        if value is None or (value == "None" and not within):
            raise ConfigError(f"{within}{name} rendered empty")
        if isinstance(value, Mapping):
            _require_rendered(value, f"{within}{name}.")

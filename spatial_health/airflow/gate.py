"""The task group that DAG authors use."""

import inspect
import math
from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal
from importlib import metadata
from typing import Any

from airflow.sdk import DAG, BaseOperator, TaskGroup, XComArg
from packaging.version import Version
from pydantic import BaseModel

from spatial_health.airflow import guard
from spatial_health.airflow.operator import SpatialHealthOperator, leaves
from spatial_health.config.options import Options
from spatial_health.model.errors import ConfigError
from spatial_health.remedies import MAX_AREA_CHANGE

_RETRY_DEFAULTS = {
    "retries": 2,
    "retry_delay": timedelta(seconds=30),
    "retry_exponential_backoff": 2.0,
}


class SpatialHealthGate(TaskGroup):
    """Judges a batch, and keeps every task downstream from running unless it passes.

    Takes the fields of `spatial_health.Options`, which may be templates or XComs, and any argument
    of an Airflow task, such as `pool`, `outlets` or `on_skipped_callback`.

    :param conn_id: the Postgres connection of the tables.
    :param ledger_conn_id: a Postgres or SQLite connection for the ledger, in place of `ledger`.
    :param storage_conn_id: the connection for a `path` or `reference` in object storage.
    :param allow: tasks or groups downstream, or their ids, that may run on a held batch.
    :param repair: if only `validity` holds a table's batch, repair its rows and check again.
    :param max_area_change: the share by which a repair may change a row's area.
    :param review: a quarantined batch waits in Airflow's UI for a person to approve or reject it.
    :param review_timeout: how long it waits. After that it is skipped, and stays in quarantine.
    :param report_url: the web address at which `report` is served, for the task's link.
    """

    def __init__(
        self,
        group_id: str | None = None,
        *,
        conn_id: str | None = None,
        ledger_conn_id: str | None = None,
        storage_conn_id: str | None = None,
        allow: Collection[Any] = (),
        repair: bool = False,
        max_area_change: float = MAX_AREA_CHANGE,
        review: bool = False,
        review_timeout: timedelta = timedelta(days=1),
        report_url: str | None = None,
        dag: DAG | None = None,
        parent_group: TaskGroup | None = None,
        **arguments: Any,
    ) -> None:
        options = {name: arguments.pop(name) for name in Options.model_fields if name in arguments}
        options = {name: value for name, value in options.items() if value is not None}
        _validate(options, arguments)
        for connection, option in ((conn_id, "dsn"), (ledger_conn_id, "ledger")):
            if connection and option in options:
                raise ConfigError(f"give either {option} or an Airflow connection, not both")

        if repair and "path" in options:
            raise ConfigError(
                "repair is for tables: the tasks downstream would still read the bad file"
            )
        if repair and "schema" in options:
            raise ConfigError("repair is for one table, and not for a schema")
        if not (isinstance(review_timeout, timedelta) and review_timeout > timedelta(0)):
            raise ConfigError("review_timeout is a timedelta above zero")

        if review:
            _require_provider_for_review()

        placement: dict[str, Any] = {"dag": dag, "parent_group": parent_group}
        super().__init__(
            group_id=group_id or "spatial_health_gate",
            add_suffix_on_collision=group_id is None,
            tooltip="Spatial data-quality gate. Success: passed. Skipped: quarantined. Failed: see its log.",
            **{name: value for name, value in placement.items() if value is not None},
        )
        inherited = {
            **self.dag.default_args,
            **self.default_args,
            **arguments.get("default_args", {}),
        }
        defaults = {name: value for name, value in _RETRY_DEFAULTS.items() if name not in inherited}
        # A single task means one scan, and makes `gate >> task` depend directly on the verdict.
        self.task = SpatialHealthOperator(
            task_id="check",
            dag=self.dag,
            task_group=self,
            dsn=options.pop("dsn", None),
            ledger=options.pop("ledger", None),
            notify=options.pop("notify", None),
            options=_storable(options),
            conn_id=conn_id,
            ledger_conn_id=ledger_conn_id,
            storage_conn_id=storage_conn_id,
            repair_within=max_area_change if repair else None,
            review_within=review_timeout if review else None,
            report_url=report_url,
            **(defaults | arguments),
        )
        self.allow(*([allow] if isinstance(allow, str) else allow))
        guard.install_when_whole(self.dag, self.task)

    def allow(self, *tasks: Any) -> None:
        """Let these tasks or groups run on a held batch. Tasks after them are still held."""
        for task in tasks:
            node = task.operator if isinstance(task, XComArg) else task  # type: ignore[attr-defined]
            self.task.allowed.add(node if isinstance(node, str) else node.node_id)

    @property
    def output(self) -> XComArg:
        """The summary of the report, for tasks downstream."""
        return self.task.output


def _require_provider_for_review() -> None:
    """Checked here and not in the package's requirements, since managed Airflow pins its providers."""
    name, lowest = "apache-airflow-providers-standard", "1.12.3"
    if Version(installed := metadata.version(name)) < Version(lowest):
        raise ConfigError(
            f"review needs a newer {name} than {installed}: pip install '{name}>={lowest}'"
        )


def _storable(value: Any) -> Any:
    """Make options serializable: Airflow's JSON has no infinity, and must be equal at every parse."""
    if isinstance(value, BaseModel):
        value = {name: getattr(value, name) for name in value.model_fields_set}
    if isinstance(value, dict):
        return {key: _storable(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_storable, value)]
    return Decimal(value) if isinstance(value, float) and math.isinf(value) else value


def _is_known_later(value: Any) -> bool:
    return any(
        "{{" in leaf or "{%" in leaf if isinstance(leaf, str) else hasattr(leaf, "resolve")
        for leaf in leaves(value)
    )


def _validate(options: dict[str, Any], task_arguments: dict[str, Any]) -> None:
    """Validate at DAG parse time the options that are not templates or XComs."""
    known = {name: value for name, value in options.items() if not _is_known_later(value)}
    task_parameters = inspect.signature(BaseOperator.__init__).parameters
    misspelt = {name: None for name in task_arguments if name not in task_parameters}
    if "task_id" in task_arguments:
        raise ConfigError("the gate is a task group: name it with group_id, not task_id")
    Options.of(known | misspelt, "SpatialHealthGate: ")

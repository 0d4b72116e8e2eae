"""All use of Airflow's private API, so that an Airflow upgrade can break only this module."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from airflow.sdk import DAG, BaseOperator

from spatial_health.model.errors import ConfigError, first_line

Hook = Callable[[Any], Any]


class _Probe(BaseOperator):
    def __init__(self, *, item: int = 0, **arguments: Any) -> None:
        super().__init__(**arguments)


@cache
def require_working() -> None:
    """Raise if this Airflow version would ignore the private attributes that we set."""
    try:
        _prove()
    except Exception as error:
        raise ConfigError(
            "the gate cannot guard the tasks after it on this version of Airflow "
            f"({first_line(error)}): upgrade spatial-health"
        ) from error


def _prove() -> None:
    """Build probe tasks, and verify that their public arguments land in the expected attributes."""
    dag = DAG("spatial_health_probe")
    hook = _run_on_a_worker
    given = {"pre_execute": hook, "on_execute_callback": [hook]}
    arguments: dict[str, Any] = {"dag": dag, "task_group": dag.task_group, **given}
    plain = _Probe(task_id="plain", **arguments)
    mapped = _Probe.partial(task_id="mapped", **arguments).expand(item=[1])
    for task in (plain, mapped):
        found = pre_execute_of(task), _settings(task)[0].get("on_execute_callback")
        for (name, value), stored in zip(given.items(), found, strict=True):
            if stored != value:
                raise LookupError(f"a task keeps its {name} elsewhere")
    after_validation(dag, hook)


def after_validation(dag: DAG, action: Callable[[DAG], None]) -> None:
    """Run `action` after `dag.validate()`, which Airflow calls once the DAG is complete."""
    if not isinstance(dag.validate, partial):
        dag.validate = partial(_validate_then, dag, action)  # type: ignore[method-assign]


def _validate_then(dag: DAG, action: Callable[[DAG], None]) -> None:
    type(dag).validate(dag)  # type: ignore[no-untyped-call]
    action(dag)


def _settings(task: Any) -> tuple[dict[str, Any], str]:
    """The dict that holds a task's arguments, and the key of its `pre_execute` hook."""
    if isinstance(task, BaseOperator):
        return vars(task), "_pre_execute_hook"
    return task.partial_kwargs, "pre_execute"


def is_stub(task: Any) -> bool:
    """Whether the task runs outside Python, where `pre_execute` is never called."""
    operator = type(task) if isinstance(task, BaseOperator) else task.operator_class
    return bool(getattr(operator, "is_stub", False) or task.operator_name == "@task.stub")


def pre_execute_of(task: Any) -> Hook | None:
    settings, name = _settings(task)
    return settings.get(name)


def set_pre_execute(task: Any, hook: Hook | None) -> None:
    settings, name = _settings(task)
    settings[name] = hook

    # Empty and start-from-trigger tasks would bypass the worker, and so `pre_execute`.
    if task.inherits_from_empty_operator and not settings.get("on_execute_callback"):
        settings["on_execute_callback"] = [_run_on_a_worker]
    if task.start_from_trigger:
        task.start_from_trigger = False
        if "start_from_trigger" in settings:
            settings["start_from_trigger"] = False


def _run_on_a_worker(context: Any) -> None:
    """A no-op callback. The scheduler marks an empty task successful unless it has a callback."""


def store_across_tries(context: Any) -> Any:
    """The task's state store, which survives retries and clearing. None before Airflow 3.3."""
    return context.get("task_state_store")


def execute_in_place(operator: BaseOperator, context: Any) -> None:
    """Execute `operator` inside the running task, without Airflow's warning about nested execution."""
    inspect.unwrap(type(operator).execute)(operator, context)


def may_read_dag() -> Callable[..., None]:
    """A FastAPI dependency that requires read access to the DAG in the query's `dag_id`."""
    from airflow.api_fastapi.core_api.security import requires_access_dag

    return requires_access_dag("GET")


def stored_xcom(key: str, **names: object) -> Any:
    """In the API server: an XCom of the task instance that `names` identify, or None."""
    from airflow.models.xcom import XComModel
    from airflow.sdk.execution_time.xcom import XCom
    from airflow.utils.session import create_session

    with create_session() as session:
        row = session.query(XComModel).filter_by(**names, key=key).first()
        return XCom.deserialize_value(row) if row else None


def may_answer() -> Callable[..., bool]:
    """A FastAPI dependency: whether the user may answer reviews of the DAG in the query."""
    from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
    from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
    from fastapi import HTTPException, Request

    require = requires_access_dag("PUT", DagAccessEntity.HITL_DETAIL)

    def is_allowed(request: Request, user: GetUserDep) -> bool:
        try:
            require(request, user)
        except HTTPException:
            return False
        return True

    return is_allowed


def task_state(**names: object) -> str | None:
    """In the API server: the task instance's state. None if it was cleared or does not exist."""
    from airflow.models.taskinstance import TaskInstance
    from airflow.utils.session import create_session

    with create_session() as session:
        state: str | None = session.query(TaskInstance.state).filter_by(**names).scalar()
        return state

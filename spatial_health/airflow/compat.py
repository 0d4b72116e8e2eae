"""All that the gate does with Airflow's private parts. An upgrade of Airflow can break only this."""

from collections.abc import Callable
from functools import partial
from typing import Any

from airflow.sdk import DAG, BaseOperator

Hook = Callable[[Any], Any]


def after_validation(dag: DAG, action: Callable[[DAG], None]) -> None:
    """Airflow validates a DAG once it is whole, before it parses, tests or runs it."""
    if not isinstance(dag.validate, partial):
        dag.validate = partial(_validate_then, dag, action)  # type: ignore[method-assign]


def _validate_then(dag: DAG, action: Callable[[DAG], None]) -> None:
    type(dag).validate(dag)  # type: ignore[no-untyped-call]
    action(dag)


def _settings(task: Any) -> tuple[dict[str, Any], str]:
    """Where a task keeps its arguments, and the name of its `pre_execute` among them."""
    if isinstance(task, BaseOperator):
        return vars(task), "_pre_execute_hook"
    return task.partial_kwargs, "pre_execute"


def pre_execute_of(task: Any) -> Hook | None:
    settings, name = _settings(task)
    return settings.get(name)


def set_pre_execute(task: Any, hook: Hook) -> None:
    settings, name = _settings(task)
    settings[name] = hook

    # Two kinds of task never reach a worker, and so never their `pre_execute`, unless made to.
    if task.inherits_from_empty_operator and not settings.get("on_execute_callback"):
        settings["on_execute_callback"] = [_run_on_a_worker]
    if task.start_from_trigger:
        task.start_from_trigger = False
        if "start_from_trigger" in settings:
            settings["start_from_trigger"] = False


def _run_on_a_worker(context: Any) -> None:
    """The scheduler marks an empty task as a success by itself, unless it has a callback."""

"""Keeps every task downstream of a gate from running on a held batch.

Skipping the gate is not enough, because some trigger rules run after a skip. So each downstream
task gets a `pre_execute` hook that verifies that the gate passed.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from airflow.sdk import DAG, TriggerRule
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from spatial_health.airflow import compat
from spatial_health.airflow.operator import SpatialHealthOperator
from spatial_health.airflow.outcomes import Item, Outcomes, is_beside, outcomes_of, states_of
from spatial_health.model.errors import ConfigError, printable, suggest

# These start a task as soon as one parent is done, which may be before the gate is.
_EAGER_RULES = (TriggerRule.ONE_SUCCESS, TriggerRule.ONE_FAILED, TriggerRule.ONE_DONE)


def install_when_whole(dag: DAG, gate: SpatialHealthOperator) -> None:
    """Install the guards once the DAG is complete. Until then the gate is set to fail."""
    compat.require_working()
    compat.set_pre_execute(gate, _Unguarded(compat.pre_execute_of(gate)).fail)
    compat.after_validation(dag, _install)


def _install(dag: DAG) -> None:
    """Guard the tasks downstream of each gate in the DAG. Idempotent."""
    gates_of: dict[str, list[str]] = {}
    for gate in (task for task in dag.tasks if isinstance(task, SpatialHealthOperator)):
        if isinstance(owner := getattr(compat.pre_execute_of(gate), "__self__", None), _Unguarded):
            compat.set_pre_execute(gate, owner.own_hook)
        downstream = gate.get_flat_relative_ids(upstream=False)
        for task_id in sorted(downstream - _allowed_ids(dag, gate)):
            task = dag.task_dict[task_id]
            if not task.is_teardown:
                _require_python(task, gate)
                _require_waiting(task, gate, downstream)
                gates_of.setdefault(task_id, []).append(gate.task_id)
    for task_id, gate_ids in gates_of.items():
        _guard(dag.task_dict[task_id], gate_ids)


def _allowed_ids(dag: DAG, gate: SpatialHealthOperator) -> set[str]:
    groups = dag.task_group.get_task_group_dict()
    ids = set()
    for name in gate.allowed:
        if name not in dag.task_dict and name not in groups:
            raise ConfigError(
                f"{gate.task_id} allows {name!r}, which is not a task; {suggest(name, dag.task_dict)}"
            )
        ids |= {task.task_id for task in groups[name].iter_tasks()} if name in groups else {name}
    return ids


def _require_python(task: Any, gate: SpatialHealthOperator) -> None:
    if compat.is_stub(task):
        raise ConfigError(
            f"task {task.task_id!r} is a @task.stub, which runs outside Python and cannot ask "
            f"whether {gate.task_id} passed the batch. To run it on its trigger rule alone, "
            "list it in the gate's `allow`"
        )


def _require_waiting(task: Any, gate: SpatialHealthOperator, downstream: set[str]) -> None:
    rule = TriggerRule(task.trigger_rule)
    has_other_parents = task.upstream_task_ids - downstream - {gate.task_id}
    if rule == TriggerRule.ALWAYS or (rule in _EAGER_RULES and has_other_parents):
        raise ConfigError(
            f"task {task.task_id!r} has trigger rule {rule.value!r}, so it can start before "
            f"{gate.task_id} has judged the batch. Give it a rule that waits, such as "
            "'none_failed_min_one_success', or list it in the gate's `allow`"
        )


def _guard(task: Any, gate_ids: list[str]) -> None:
    own_hook = compat.pre_execute_of(task)
    if isinstance(earlier := getattr(own_hook, "__self__", None), _Guard):
        own_hook = earlier.own_hook
    compat.set_pre_execute(task, _Guard(gate_ids, own_hook).hold_unless_passed)


@dataclass
class _Unguarded:
    own_hook: Callable[[Any], Any] | None = field(repr=False)

    def fail(self, context: Any) -> None:
        raise AirflowFailException(
            "Airflow did not validate this DAG, so the tasks after the gate are not guarded: "
            "upgrade spatial-health"
        )


@dataclass
class _Guard:
    gate_ids: list[str]
    own_hook: Callable[[Any], Any] | None = field(repr=False)

    def hold_unless_passed(self, context: Any) -> Iterator[Any]:
        """A generator, because the task's own hook may be one that yields asset metadata."""
        gates = [context["dag"].task_dict[gate_id] for gate_id in self.gate_ids]
        outcomes = [(gate, outcomes_of(gate, context)) for gate in gates]
        states = cache(lambda task_id: states_of(context["dag"].task_dict[task_id], context))
        for gate, found in outcomes:
            held = [item for item in found.held if not _is_bypassed(gate, item, outcomes, states)]
            if held or not (found.passed or found.held):
                _hold(gate.task_id, held)
        if self.own_hook and inspect.isgenerator(result := self.own_hook(context)):
            yield from result


def _is_bypassed(
    gate: Any,
    item: Item,
    gates: Sequence[tuple[Any, Outcomes]],
    states: Callable[[str], Mapping[int, str | None]],
) -> bool:
    """Whether the item took another branch, where a gate passed it, and left this gate no batch."""
    if item["state"] != "skipped" or item["verdict"]:
        return False

    def is_of_item(task: Any, index: int) -> bool:
        return not is_beside(gate, task) or index == -1 or item["map_index"] in (-1, index)

    upstream = gate.get_flat_relative_ids(upstream=True)
    instead = [
        other
        for other, found in gates
        if other is not gate and other.task_id not in upstream
        if any(is_of_item(other, own["map_index"]) for own in found.passed)
    ]
    if not instead:
        return False
    # One skipped parent skips the gate, though another parent may have loaded a batch.
    loaders = {
        task.task_id
        for task in gate.upstream_list
        for index, state in states(task.task_id).items()
        if state == "success" and is_of_item(task, index)
    }
    # Branch operators skip nothing in a mapped group. There a branch starts with a task that
    # skips itself, and the gates share the parents that supply the item.
    for other in instead if gate.get_closest_mapped_task_group() else ():
        loaders -= other.get_flat_relative_ids(upstream=True)
    branches = (task for task in gate.get_flat_relatives(True) if task.inherits_from_skipmixin)
    return not loaders or any(loaders.isdisjoint(own.get_flat_relative_ids()) for own in branches)


def _hold(gate_id: str, held: Sequence[Item]) -> None:
    why = held[0]["why"] if held else ""
    message = printable(f"Held by {gate_id}: {why or 'the gate has not passed the batch'}")
    # Skipping after a failed gate could leave the whole DAG run green.
    if any(item["state"] in ("failed", "upstream_failed") for item in held):
        raise AirflowFailException(message)
    raise AirflowSkipException(message)

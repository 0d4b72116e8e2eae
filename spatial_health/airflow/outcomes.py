"""What a gate decided in the current DAG run, as tasks downstream see it."""

from dataclasses import dataclass
from typing import Any

from airflow.sdk import get_current_context

from spatial_health.airflow.operator import REPORT_KEY, SpatialHealthOperator
from spatial_health.model.errors import ConfigError

Item = dict[str, Any]


@dataclass(frozen=True)
class Outcomes:
    """A gate's items in map order. Each is the gate's XCom summary, with its task `state`."""

    passed: list[Item]
    held: list[Item]
    """Quarantined, failed, or never judged: then `verdict` is None, and `path` may be absent."""


def gate_outcomes(gate_id: str | None = None) -> Outcomes:
    """Call this in a task after a gate, such as the fan-in of a mapped group.

    `gate_id` is the gate's full group id. It is needed only where there are several upstream.
    """
    context = get_current_context()
    upstream = context["task"].get_flat_relatives(upstream=True)
    gates = {t.task_id: t for t in upstream if isinstance(t, SpatialHealthOperator)}
    matching = [
        gate for task_id, gate in gates.items() if gate_id is None or task_id == f"{gate_id}.check"
    ]
    if len(matching) != 1:
        names = ", ".join(sorted(task_id.removesuffix(".check") for task_id in gates)) or "none"
        raise ConfigError(f"gate_outcomes needs the id of one gate upstream; there are: {names}")
    return outcomes_of(matching[0], context)


def outcomes_of(gate: SpatialHealthOperator, context: Any) -> Outcomes:
    """Inside the gate's own mapped group, only the item of the calling task."""
    ti, group = context["ti"], gate.get_closest_mapped_task_group()
    beside = group is not None and ti.task_id in {task.task_id for task in group.iter_tasks()}
    index = {"map_index": ti.map_index} if beside else {}
    states = ti.get_task_states(ti.dag_id, task_ids=[gate.task_id], run_ids=[ti.run_id], **index)
    pulled = ti.xcom_pull(
        gate.task_id, key=REPORT_KEY, **({"map_indexes": ti.map_index} if beside else {})
    )
    reports = {
        r["map_index"]: r for r in ([pulled] if isinstance(pulled, dict) else pulled or ()) if r
    }

    outcomes = Outcomes([], [])
    by_index = {
        int(key.removeprefix(gate.task_id).lstrip("_") or -1): s
        for key, s in states.get(ti.run_id, {}).items()
    }
    for map_index, state in sorted(by_index.items()):
        item = {"map_index": map_index, "verdict": None, "why": "the gate reached no verdict"}
        item |= reports.get(map_index, {}) | {"state": state}
        # Both are needed. A person can mark a held gate as a success, and the XCom of an earlier
        # pass outlives a clearing until the gate next runs.
        passed = state == "success" and item["verdict"] == "pass"
        (outcomes.passed if passed else outcomes.held).append(item)
    return outcomes

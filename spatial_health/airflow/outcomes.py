"""What a gate decided in the current DAG run, as tasks downstream see it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from airflow.sdk import get_current_context

from spatial_health.airflow.operator import REPORT_KEY, SpatialHealthOperator
from spatial_health.airflow.recorded_run import RECORDED_KEY, RecordedRun
from spatial_health.ledger import acceptance
from spatial_health.model.errors import ConfigError

Item = dict[str, Any]


@dataclass(frozen=True)
class Outcomes:
    """A gate's items in map order. Each is the gate's XCom summary, with its task `state`."""

    passed: list[Item]
    held: list[Item]
    """Quarantined, rejected, failed, or not judged (`verdict` is None, and `path` may be absent)."""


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
    """The gate's outcomes. A caller in the same mapped group gets only its own map index."""
    ti = context["ti"]
    beside, states = is_beside(gate, context["task"]), states_of(gate, context)

    def pulled(key: str) -> dict[int, Item]:
        found = ti.xcom_pull(
            gate.task_id, key=key, **{"map_indexes": ti.map_index} if beside else {}
        )
        each = [found] if isinstance(found, dict) else found or ()
        return {own.get("map_index", -1): own for own in each if own}

    reports = pulled(REPORT_KEY)
    if passed := {
        n: own for n, own in reports.items() if own["verdict"] == "pass" and own.get("run_id")
    }:
        recorded = {n: RecordedRun.model_validate(own) for n, own in pulled(RECORDED_KEY).items()}
        for map_index, why in _objections(gate, context, passed, recorded):
            reports[map_index] |= {"verdict": "skip", "why": why}

    outcomes = Outcomes([], [])
    for map_index, state in sorted(states.items()):
        item = {"map_index": map_index, "verdict": None, "why": "the gate reached no verdict"}
        item |= reports.get(map_index, {}) | {"state": state}
        # Require both: a user can mark a held gate as successful, and the XCom of an earlier pass
        # survives clearing until the gate runs again.
        has_passed = state == "success" and item["verdict"] == "pass"
        (outcomes.passed if has_passed else outcomes.held).append(item)
    return outcomes


def is_beside(task: Any, other: Any) -> bool:
    """Whether both are in one mapped group, so that a map index means the same item to both."""
    group = task.get_closest_mapped_task_group()
    return group is not None and other.task_id in {own.task_id for own in group.iter_tasks()}


def states_of(task: Any, context: Any) -> dict[int, str | None]:
    """A task's states by map index. One that was skipped before it was expanded has only -1."""
    ti = context["ti"]
    own_item = [{"map_index": ti.map_index}, {"map_index": -1}]
    for index in own_item if is_beside(task, context["task"]) else [{}]:
        found = ti.get_task_states(ti.dag_id, task_ids=[task.task_id], run_ids=[ti.run_id], **index)
        if states := found.get(ti.run_id):
            return {int(k.removeprefix(task.task_id).lstrip("_") or -1): states[k] for k in states}
    return {}


def _objections(
    gate: SpatialHealthOperator,
    context: Any,
    passed: dict[int, Item],
    recorded: dict[int, RecordedRun],
) -> Iterator[tuple[int, str]]:
    """Yield (map index, reason) for each passed item that the ledger no longer accepts."""
    by_ledger: dict[object, list[int]] = defaultdict(list)
    for index, item in passed.items():
        if own := recorded.get(index):
            by_ledger[own.conn_id, own.file, item["dataset"]].append(index)
        else:
            yield index, "it is not known which ledger has its run: clear the gate"
    for indexes in by_ledger.values():
        named = partial(gate.named_ledger, passed[indexes[0]], context)
        with recorded[indexes[0]].ledger(named).reading() as sql:
            found = {n: acceptance.since_it_passed(sql, recorded[n].run_in(sql)) for n in indexes}
        yield from ((index, why) for index, why in found.items() if why)

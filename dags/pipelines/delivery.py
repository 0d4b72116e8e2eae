"""Publishes the items that passed, with a manifest that accounts for every one that was asked for."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from pipelines import storage

MANIFEST = "_MANIFEST.json"
STAGING = "_staging"


class Incomplete(RuntimeError):
    """An item is neither delivered nor held, so nothing is published."""


def succeeded(ti: Any, task_id: str) -> list[int]:
    """The map indexes at which a task succeeded. Its staged files alone may be an earlier run's."""
    states = ti.get_task_states(ti.dag_id, task_ids=[task_id], run_ids=[ti.run_id]).get(
        ti.run_id, {}
    )
    return sorted(
        int(key.rpartition("_")[2]) for key, state in states.items() if state == "success"
    )


def held_by(names: list[str], *gates_held: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Why each item is held, by name. One that never reached its gate is not held: it is lost."""
    held: dict[str, str] = {}
    for item in (item for items in gates_held for item in items):
        if item["verdict"] == "skip" or item["state"] == "failed":
            held.setdefault(names[item["map_index"]], item["why"])
    return held


def require_accounted_for(
    names: Iterable[str], delivered: Iterable[str], held: Iterable[str]
) -> None:
    if not (names := set(names)):
        raise Incomplete("nothing was listed for delivery: see the tasks before this one")
    if lost := sorted(names - set(delivered) - set(held)):
        raise Incomplete(f"neither delivered nor held: {', '.join(lost)}")


def publish(
    output: str, files: Mapping[str, str], delivered: Mapping[str, Any], held: Mapping[str, str]
) -> str:
    """`files` maps each item's name to its file, under the staging folder and then under `output`."""
    require_accounted_for(files, delivered, held)
    # The manifest goes first and comes back last, so it never describes files that are changing.
    storage.remove(storage.join(output, MANIFEST))
    for name, file in files.items():
        if name in held:
            storage.remove(storage.join(output, file))  # from a run in which it still passed
        else:
            storage.copy(storage.join(output, STAGING, file), storage.join(output, file))
    manifest = {
        "complete": not held,
        "delivered": [
            {"name": name, "file": files[name], **delivered[name]}
            for name in sorted(files.keys() - held)
        ],
        "held": [{"name": name, "why": why} for name, why in sorted(held.items())],
    }
    return storage.write(storage.join(output, MANIFEST), json.dumps(manifest, indent=2).encode())

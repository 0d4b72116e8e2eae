"""The part of the migration to format 2 that SQL cannot do: rewriting the stored JSON."""

import json
from typing import TYPE_CHECKING, Any

from spatial_health.model.report import CheckResult

if TYPE_CHECKING:
    from spatial_health.ledger.database import Transaction


def upgrade(sql: "Transaction") -> None:
    last = 0
    while rows := sql("format_2_runs", after=last):
        for row in rows:
            report = json.loads(row.report)
            report["profile"] = _by_state(report["profile"])
            for check in report["checks"]:
                result = CheckResult.model_validate(check)
                past_limit = any(measured.breached for measured in result.measurements)
                check["breached"] = past_limit or check["verdict"] in ("skip", "fail")
            sql("format_2_save", id=row.id, report=json.dumps(report))
        last = rows[-1].id
    for row in sql("baseline_get", dataset=""):
        baseline = json.loads(row.baseline)
        baseline["union"] = _by_state(baseline["union"])
        if seed := baseline["seed"]:
            seed["profile"] = _by_state(seed["profile"])
        sql("baseline_save", dataset=row.dataset, baseline=json.dumps(baseline))


def _by_state(old: dict[str, Any]) -> dict[str, Any]:
    states = {
        "counts": {"features": old["features"], "types": old["types"]},
        "faults": {"by_reason": old["faults"], "offenders": old["offenders"]},
        "places": {"groups": old["groups"]},
        "tiles": {"tiles": old["tiles"]},
        "remarks": {"damage": old["damage"], "notes": old["notes"]},
        "checksum": {"geometry": old["checksum"]},
    }
    return {"states": states}

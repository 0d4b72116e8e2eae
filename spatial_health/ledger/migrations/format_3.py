"""The part of the migration to format 3 that SQL cannot do: reading the stored JSON."""

import json
from typing import Any

from spatial_health.ledger.transaction import Transaction

_LEVELS = (
    *("repeated_rows_ratio", "repeated_locations_ratio", "stacked_ratio"),
    *("repeated_ids_ratio", "missing_ids_ratio", "resent_ratio"),
)


def upgrade(sql: Transaction) -> None:
    for row in sql.pages("format_3_runs"):
        # A run with a ledger and no reference is now compared with the baseline.
        held_under = {
            check: settings if settings is None else {"reference": "the baseline"} | settings
            for check, settings in json.loads(row.held_under).items()
        }
        numbers = None
        if row.in_baseline:
            numbers = json.dumps(_record(json.loads(row.report), row.profile))
        sql("format_3_save", id=row.id, numbers=numbers, held_under=json.dumps(held_under))


def _record(report: dict[str, Any], profile: str | None) -> dict[str, Any]:
    """The metrics that a feed is compared with. Snapshot metrics had another definition."""
    measured = {m["metric"]: m for check in report["checks"] for m in check["measurements"]}
    rows = report["profile"]["states"]["counts"]["features"]
    numbers = {"count_factor more": rows, "count_factor fewer": 1 / max(rows, 1)}
    numbers |= {n: measured[m]["value"] for n in _LEVELS if (m := f"gis.spatial.{n}") in measured}
    columns = json.loads(profile or "{}").get("states", {}).get("columns", {}).get("by_name", {})
    numbers |= {f"values_lost_ratio {n}": -c["filled"] / max(rows, 1) for n, c in columns.items()}

    def was_past_limit(key: str) -> bool:
        found = measured.get(f"gis.spatial.{key.split()[0]}", {})
        return found.get("maximum") is not None and bool(found["value"] > found["maximum"])

    return {
        "numbers": {f"incremental {key}": value for key, value in numbers.items()},
        "unusual": [f"incremental {key}" for key in numbers if was_past_limit(key)],
    }

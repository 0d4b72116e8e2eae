"""The part of the migration to format 2 that SQL cannot do: rewriting the stored JSON."""

import json
from typing import TYPE_CHECKING, Any

from spatial_health.common.dates import date_in
from spatial_health.compare.area import Outline
from spatial_health.ledger.identity import fingerprint
from spatial_health.model.profile import Profile
from spatial_health.model.report import Measurement

if TYPE_CHECKING:
    from spatial_health.ledger.database import Transaction


def upgrade(sql: "Transaction") -> None:
    last_id = 0
    last_dates: dict[str, str] = {}
    batch_dates: dict[tuple[str, int], str] = {}
    while rows := sql("format_2_runs", after=last_id):
        for row in rows:
            last_date = last_dates.get(row.dataset, "")
            date = batch_dates.setdefault(
                (row.dataset, row.batch_number), date_in(row.batch_id) or last_date
            )
            last_dates[row.dataset] = max(date, last_date)
            sql(
                "format_2_save",
                id=row.id,
                batch_date=date,
                **_columns(json.loads(row.report), row.in_baseline),
            )
        last_id = rows[-1].id
    for row in sql("baseline_get", dataset=""):
        # The union of format 1 is dropped: it is worked out from the accepted runs.
        if seed := json.loads(row.baseline)["seed"]:
            seed["profile"] = _by_state(seed["profile"])
        sql("baseline_save", dataset=row.dataset, baseline=json.dumps({"seed": seed}))


def _columns(report: dict[str, Any], accepted: bool) -> dict[str, Any]:
    report["profile"] = _by_state(report["profile"])
    report["release_command"] = None  # commands are no longer stored
    held = [check["name"] for check in report["checks"] if check["verdict"] in ("skip", "fail")]
    for check in report["checks"]:
        past_limit = any(Measurement(**measured).breached for measured in check["measurements"])
        check["breached"] = past_limit or check["name"] in held
    profile = Profile.model_validate(report["profile"])
    return {
        "report": json.dumps(report),
        "fingerprint": fingerprint(profile),
        "outline": Outline.of(profile).model_dump_json() if accepted else None,
        "released": int(report["release"] is not None),
        "held_under": json.dumps(dict.fromkeys(held)),  # under options that are not known
    }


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

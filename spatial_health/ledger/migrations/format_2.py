"""The part of the migration to format 2 that SQL cannot do: rewriting the stored JSON."""

import hashlib
import json
import re
from datetime import date, timedelta
from typing import Any

from spatial_health.ledger.transaction import Transaction

_DATE = re.compile(
    r"""(?<!\d)((?:19|20)\d\d)
    (?:
        ([-_./]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])
        (?:[T_\ -]?((?:[01]\d|2[0-3])(?:[-_:.h]?[0-5]\d){1,2})(?:\.\d+)?(?:Z|\+\d\d:?\d\d)?)?
        | [-_]?W([0-4]\d|5[0-3])
        | [-_](0[1-9]|1[0-2])
    )(?!\d)""",
    re.VERBOSE,
)


def upgrade(sql: Transaction) -> None:
    last_dates: dict[str, str] = {}
    batch_dates: dict[tuple[str, int], str] = {}
    for row in sql.pages("format_2_runs"):
        last_date = last_dates.get(row.dataset, "")
        batch = (row.dataset, row.batch_number)
        own = batch_dates.setdefault(batch, _date_in(row.batch_id) or last_date)
        last_dates[row.dataset] = max(own, last_date)
        columns = _columns(json.loads(row.report), row.in_baseline)
        sql("format_2_save", id=row.id, batch_date=own, **columns)
    for row in sql("format_2_baselines"):
        # The union of format 1 is dropped: it is worked out from the accepted runs.
        if seed := json.loads(row.baseline)["seed"]:
            seed["profile"] = _by_state(seed["profile"])
        sql("format_2_baseline_save", dataset=row.dataset, baseline=json.dumps({"seed": seed}))


def _columns(report: dict[str, Any], accepted: bool) -> dict[str, Any]:
    profile = report["profile"]
    report["profile"] = _by_state(profile)
    report["release_command"] = None  # commands are no longer stored
    held = [check["name"] for check in report["checks"] if check["verdict"] in ("skip", "fail")]
    for check in report["checks"]:
        past_limit = any(_is_past_limit(measured) for measured in check["measurements"])
        check["breached"] = past_limit or check["name"] in held
    return {
        "report": json.dumps(report),
        "fingerprint": _fingerprint(profile),
        "outline": json.dumps(_outline(profile)) if accepted else None,
        "released": int(report["release"] is not None),
        "held_under": json.dumps(dict.fromkeys(held)),  # None: the options are unknown
    }


def _date_in(name: str) -> str | None:
    if not (dates := _DATE.findall(name)):
        return None
    year, _, month, day, time, week, only_month = dates[-1]
    if week:
        return f"{date(int(year), 1, 4) + timedelta(weeks=int(week) - 1):%Y%m%d}000000"
    return f"{year}{month or only_month}{day or '01'}{re.sub('[^0-9]', '', time):0<6}"


def _is_past_limit(measured: dict[str, Any]) -> bool:
    value, low, high = (measured.get(name) for name in ("value", "minimum", "maximum"))
    return (low is not None and value < low) or (high is not None and value > high)


def _fingerprint(old: dict[str, Any]) -> str:
    systems = [(group["crs"].get("definition"), group["features"]) for group in old["groups"]]
    facts = old["checksum"], old["features"], old["faults"], systems, tuple(old["damage"])
    placed = sorted(tuple(tile["bounds"]) for tile in old["tiles"] if tile.get("bounds"))
    return hashlib.sha256(repr((*facts, *placed)).encode()).hexdigest()[:32]


def _outline(old: dict[str, Any]) -> dict[str, Any]:
    """The bounding box in the main CRS, split in two if it straddles the antimeridian."""
    placed = [own for own in old["groups"] if own["crs"].get("definition") and own.get("extent")]
    if not placed:
        return {"features": old["features"]}
    box = placed[0]["extent"]
    rows = len(old["tiles"]) or old["features"]
    spans = [(box["xmin"], box["xmax"])]
    west = box.get("west_max")
    east = box.get("east_min")
    if west is not None and east is not None and 2 * (east - west) > box["xmax"] - box["xmin"]:
        spans = [(east, box["xmax"]), (box["xmin"], west)]
    regions = [[xmin, box["ymin"], xmax, box["ymax"], rows] for xmin, xmax in spans]
    return {"features": old["features"], "crs": placed[0]["crs"], "regions": regions}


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

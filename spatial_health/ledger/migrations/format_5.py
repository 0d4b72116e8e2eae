"""The part of the migration to format 5 that SQL cannot do.

Row summaries become kept editions with ids and locations, but no values or geometries. Records
keyed on a retired hash are re-keyed on their geometries, or on their id and location.
"""

import base64
import json
import uuid
import zlib
from typing import Any

from spatial_health.ledger.transaction import Transaction

_ON_VALUES = "attributes", "rules", "links"
_NO_CRS = {"label": "no CRS"}
_GROUNDS = "breach", "gis.spatial.stray_count", "outside the reference", "shifted", "gone", "new"
"""What the checks of format 1 may hold a batch for in format 5, besides their own metrics."""


def upgrade(sql: Transaction) -> None:
    kept = set()
    for own in sql("format_5_summaries"):
        row = sql.one("format_5_summary", **vars(own))
        seed = row.baseline and json.loads(row.baseline)["seed"]
        if profile := seed["profile"] if seed else row.profile and json.loads(row.profile):
            _keep(sql, own, row, profile["states"])
            kept.add((own.dataset, own.layer, own.run_id))
    for row in sql("format_5_profiles"):
        has_edition = (row.dataset, row.layer, row.run_id) in kept
        profile = json.dumps(upgraded_profile(json.loads(row.profile), has_edition))
        sql("format_5_profile_save", **vars(row) | {"profile": profile})
    for row in sql("format_2_baselines"):
        if seed := json.loads(row.baseline)["seed"]:
            seed["profile"] = upgraded_profile(seed["profile"], (row.dataset, "", 0) in kept)
        sql("format_2_baseline_save", dataset=row.dataset, baseline=json.dumps({"seed": seed}))
    for row in sql("format_5_held"):
        if not _is_of_tiles(json.loads(row.report)):
            sql("format_5_forget_content", id=row.id)
    for row in sql("format_5_exceptions"):
        key = _key(row.check_name, row.row_key, json.loads(row.offender))
        sql("format_5_exception_save", id=row.id, key=key)
    for row in sql("format_5_offending"):
        listed = json.loads(row.listed)
        for own in listed.get("rows", ()):
            own["key"] = _key(own["check"], own["key"], own["offender"])
        sql("format_5_offending_save", id=row.run_id, listed=json.dumps(listed))
    for row in sql("format_5_unknown_holds"):
        sql("format_5_hold_save", id=row.id, **_with_known_holds(row))
    sql("format_5_drop")


def _with_known_holds(run: Any) -> dict[str, str]:
    """Format 1 kept neither the options of a hold nor its grounds, nor what a release had waived."""
    report, held_under = json.loads(run.report), json.loads(run.held_under)
    waived = (
        own["name"] for own in report["checks"] if own.get("waived") and not own.get("grounds")
    )
    held_under = held_under or dict.fromkeys(waived)
    for check in (own for own in report["checks"] if own["name"] in held_under):
        if not check.get("grounds"):  # a release covers the whole check
            metrics = (measured["metric"] for measured in check["measurements"])
            check["grounds"] = dict.fromkeys((*_GROUNDS, *metrics, *check["counts"]), 2**53)
    settings = {name: own or {"options": "not recorded"} for name, own in held_under.items()}
    return {"report": json.dumps(report), "held_under": json.dumps(settings)}


def upgraded_profile(profile: dict[str, Any], has_edition: bool) -> dict[str, Any]:
    """Without the summaries, or the statistics, which contain the most common values."""
    states = {n: s for n, s in profile["states"].items() if n not in ("summaries", "statistics")}
    for tile in states.get("tiles", {}).get("tiles", ()):
        if tile.get("value_range") and not tile.get("bands"):  # formats 1 and 2 had only this
            tile["bands"] = [{"value_range": tile["value_range"]}]
    return {"states": states | ({"edition": {}} if has_edition else {})}


def _is_of_tiles(report: dict[str, Any]) -> bool:
    """Only tiles kept the same checksum in format 5."""
    layers = [own["profile"]["states"] for own in (report.get("layers") or {"": report}).values()]
    return all(
        own.get("counts", {}).get("types", {}).keys() & {"Raster", "PointCloud"} for own in layers
    )


def _key(check: str, key: str, offender: dict[str, Any]) -> str:
    prefix, colon, _ = key.rpartition(":")
    is_unnamed = (offender.get("id") or "row ").startswith("row ") and not offender.get("location")
    if not (colon or check in _ON_VALUES or is_unnamed):
        return key
    return f"{prefix}{colon}at {json.dumps([offender.get('id'), offender.get('location')])}"


def _keep(sql: Transaction, run: Any, row: Any, states: dict[str, Any]) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    old = pq.ParquetFile(pa.BufferReader(row.summary)).read()
    x, y, reach, vertices, parts = (
        old[n].to_numpy() for n in ("x", "y", "reach", "vertices", "parts")
    )
    half = reach.astype(float) / 2**0.5
    none = np.zeros(len(old), np.uint8)
    groups = states.get("places", {}).get("groups", [])
    systems = [group["crs"] for group in groups] or [_NO_CRS]
    numbers = np.array([zlib.crc32(crs["label"].encode(errors="replace")) for crs in systems])
    arrays = {
        name: old[name] for name in ("id", "position", "vertices", "parts", "height", "decimals")
    }
    arrays |= {
        "file": old["file"].cast(pa.string()),
        "system": (old["crs"].to_numpy()[:, None] == numbers).argmax(axis=1).astype(np.int32),
        **dict.fromkeys(("shape_key", "row_key"), none.astype(np.uint64)),
        **{"xmin": x - half, "ymin": y - half, "xmax": x + half, "ymax": y + half},
        "size": old["size"].cast(pa.float64()),
        "code": np.where(vertices > 0, old["dimension"].to_numpy() + 1, 7 * ~np.isnan(x)).astype(
            np.uint8
        ),
        "direction": old["direction"].to_numpy() * (parts == 1),  # it was that of the first part
        **dict.fromkeys(("holes", "checksum"), none.astype(np.uint32)),
        **dict.fromkeys(("invalid", "reusable"), none),
    }
    pq.write_table(pa.table(arrays), piece := pa.BufferOutputStream(), compression="zstd")
    tiles = states.get("tiles", {}).get("tiles", [])
    stored = states.get("stored", {})
    placed = (
        group["crs"] for group in groups if group["crs"].get("definition") and group.get("extent")
    )
    description = {
        "rows": len(old),
        "all_rows": len(tiles) or states["counts"]["features"],
        "rate": row.rate,
        "systems": systems,
        "frame": next(placed, systems[0]),
        "has_geometry": stored.get("has_geometry", True),
        "has_shapes": False,
        "of_tiles": bool(tiles),
        "format": stored.get("format"),
        "id_column": states["summaries"].get("id_column"),
        "attributes": [
            n.removeprefix("column ") for n in old.column_names if n.startswith("column ")
        ],
    }
    sql.create_edition_tables()
    schema = base64.b64encode(pa.schema([]).serialize()).decode()
    header = json.dumps({"description": description, "arrow_schema": schema})
    own = uuid.uuid4().hex
    sql("editions/save", id=own, **vars(run), part="", parent_id=None, format=1, header=header)
    sql("editions/piece_save", id=own, name="rows", parquet=piece.getvalue().to_pybytes())

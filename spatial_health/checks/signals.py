"""Every signal that has a learned limit, with its default allowance and its usual cause.

A signal NAME has the metric `gis.spatial.NAME`. With a description, it also has the threshold
`max_NAME`. `limits.py` says how a history changes an allowance.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import Field, create_model

from spatial_health.checks.base import Thresholds
from spatial_health.checks.limits import Amount
from spatial_health.model.report import CauseKind


class Signal(NamedTuple):
    kind: CauseKind
    amount: Amount | None = None
    """None if it is always a level."""
    description: str = ""


_FEW_DOZEN = Amount(0.05, max_rows=21, piles_up=True)
_GROUP = replace(_FEW_DOZEN, default=0.02, piles_up=False)
ANY_ROW = Amount(min_rows=1, churns=False)
TWO_ROWS = replace(ANY_ROW, min_rows=2)
FOUND_KEY = replace(_GROUP, default=0.01, churns=False)
UNIQUE_NAMES = replace(FOUND_KEY, default=_FEW_DOZEN.default)
"""For a feed's column of words, which may have been unique by chance."""
_LOST = Amount(0.03, at_first=0.1, min_rows=5)
_REMOVED = Amount(0.1, at_first=0.5, min_rows=5, piles_up=True)
_COPIES = Amount(0.05, max_rows=11, churns=False)
_RESENT = Amount(0.25, at_first=0.75, min_rows=1)
_SILENT = Amount(0.05, at_first=0.15, min_rows=11)
_COUNT = Amount(0.2)

OF_CHANGE = {
    "rows_lost_ratio": Signal("rows_missing", _LOST, "snapshot: rows lost and not replaced"),
    "removed_ratio": Signal("rows_missing", _REMOVED, "snapshot: rows removed, whatever is added"),
    "region_missing_ratio": Signal("region_missing", _GROUP, "snapshot: rows gone as one group"),
    "region_moved_ratio": Signal("moved", _GROUP, "snapshot: rows moved as one group"),
    "region_doubled_ratio": Signal("loaded_twice", _GROUP, "snapshot: rows doubled as one group"),
    "moved_ratio": Signal("moved", Amount(0.05, piles_up=True), "snapshot: rows that moved away"),
    "jumped_ratio": Signal("jumped", Amount(piles_up=True), "snapshot: rows that jumped far"),
    "ids_swapped_ratio": Signal("ids_swapped", _FEW_DOZEN, "snapshot: rows with another's shape"),
    "ids_changed_ratio": Signal("ids_changed", _FEW_DOZEN, "snapshot: rows with a new id"),
    "reversed_ratio": Signal("reversed", _FEW_DOZEN, "snapshot: reversed lines"),
    "parts_lost_ratio": Signal("parts_lost", _FEW_DOZEN, "snapshot: rows that lost parts"),
    "reshaped_ratio": Signal("reshaped", _FEW_DOZEN, "snapshot: rows redrawn alike, as one group"),
    "size_lost_ratio": Signal("size_changed", Amount(0.05, 0.1), "length or area lost"),
    "size_growth_factor": Signal("size_changed", Amount(0.5), "growth in length or area"),
    "detail_lost_ratio": Signal("simplified", Amount(0.3, 0.4), "snapshot: vertices lost"),
    "largest_area_factor": Signal("size_changed", Amount(9), "snapshot: largest polygon's growth"),
    "heights_changed_ratio": Signal("heights_changed", _FEW_DOZEN, "rows with Z lost or rescaled"),
    "other_type_ratio": Signal("geometry_type", Amount(0.01), "rows of another geometry type"),
    "rounded_ratio": Signal("rounded", Amount(0.05, min_rows=5), "rows that were newly rounded"),
    "count_factor": Signal("unusual_count", None, "feed: row count against the usual one"),
    "resent_ratio": Signal("resent", _RESENT, "feed: rows that an earlier batch had"),
    "silent_ratio": Signal("region_missing", _SILENT, "feed: usual places that have no rows"),
    "displacement_factor": Signal("shifted", Amount(1), "feed: distance from earlier rows"),
}
OF_DUPLICATES = {
    "repeated_rows_ratio": Signal("loaded_twice", _COPIES, "rows that are copies of another"),
    "repeated_ids_ratio": Signal("repeated_ids", ANY_ROW, "rows that repeat an id"),
    "missing_ids_ratio": Signal("missing_ids", ANY_ROW, "rows without an id"),
    "stacked_ratio": Signal("stacked", Amount(0.02, min_rows=5), "rows at one place"),
    "repeated_locations_ratio": Signal("loaded_twice", Amount(0.03), "rows that repeat a geometry"),
}
SIGNALS = {
    **OF_CHANGE,
    **OF_DUPLICATES,
    "count_lost": Signal("rows_missing", _COUNT),
    "count_gained": Signal("loaded_twice", replace(_COUNT, grows=True)),
    "stray_meters": Signal("outliers", Amount(grows=True, adds_up=False)),
    "values_lost_ratio": Signal("columns_changed", Amount(0.08, at_first=0.2, min_rows=6)),
    "damaged_values_ratio": Signal("values_damaged", _FEW_DOZEN),
    "scale_factor": Signal("values_damaged", Amount(1.5)),
    "time_gap_factor": Signal("values_damaged"),
    "rewritten_ratio": Signal("values_rewritten", Amount(0.15, min_rows=10, piles_up=True)),
}
# A factor is judged by its logarithm, and a number of spans by asinh(spans / 2).
_OF_TILES = {
    "tile_rearranged_factor": Amount(math.log(3), at_first=math.log(4), grows=True),
    "tile_unpacked_factor": Amount(0.1),
    "tile_rescaled_factor": Amount(math.log(1.5), at_first=math.log(1.7), piles_up=True),
    "tile_data_lost_ratio": Amount(0.1, at_first=0.2, piles_up=True),
    "tile_one_value_ratio": Amount(0.15, at_first=0.2, piles_up=True),
    "tile_class_lost_ratio": Amount(math.log(5), piles_up=True),
    "tile_class_new_ratio": Amount(0.005, piles_up=True),
    "tile_shift_factor": Amount(math.asinh(1), piles_up=True),
    "tile_spike_factor": Amount(math.asinh(1), piles_up=True),
    "tile_spread_factor": Amount(math.log(10), piles_up=True),
}
SIGNALS |= {name: Signal("odd_tile", amount) for name, amount in _OF_TILES.items()}

LOOK_FOR: dict[CauseKind, str] = {
    "rows_missing": "a load that stopped early, a row limit, or paging without a fixed order",
    "region_missing": "a file, a page, a district or a supplier that is missing from the batch",
    "moved": "a new geocoder, or a district that was shifted or came from another source",
    "jumped": "a geocoder that failed, or a sign or an axis that was mixed up",
    "shifted": "a shift, another datum or a new geocoder",
    "outliers": "rows that were geocoded to the wrong place",
    "ids_swapped": "a join or a sort that separated the ids from their geometries",
    "ids_changed": "ids that each export generates anew, or that were read as numbers",
    "heights_changed": "an export in two dimensions, or heights in another unit",
    "reversed": "a merge or a snap that reversed lines. One-way rules and flows depend on it",
    "parts_lost": "a cast to single geometries that kept only the first part",
    "geometry_type": "an export of centroids or outlines, or of the wrong layer",
    "size_changed": "geometries that were clipped or buffered, or a misplaced vertex",
    "simplified": "a simplification, or an export for a smaller scale",
    "reshaped": "a step that simplifies, buffers, clips or converts geometries",
    "rounded": "an export or a spreadsheet that cut off digits",
    "unusual_count": "a load that stopped early, ran twice or covers another period than usual",
    "resent": "a batch that was sent again, or a source that has stopped updating",
    "loaded_twice": "a load that ran twice, a join that matched twice, or unordered paging",
    "repeated_ids": "a join that matched twice, or ids that were truncated",
    "missing_ids": "a join that found no match",
    "stacked": "a geocoder that fell back on a default place",
    "columns_changed": "a change in the supplier's schema, or a join or a cast that failed",
    "values_damaged": "the step that last wrote this column: an export, a join, a sort or a cast",
    "values_rewritten": "a join on the wrong key, or ask whether the source revised this column",
    "odd_tile": "a tile from another product or survey, and have it made again like the rest",
    "tile_repeated": "a tile that was delivered twice, or has another's georeferencing",
    "tile_missing": "a download that failed",
}


def advice(kind: CauseKind) -> str:
    return f"Look for {LOOK_FOR[kind]}."


def learned(description: str, metric: str | None = None, **bounds: Any) -> Any:
    """A threshold that follows the dataset's history, unless it is set.

    `metric` is the one that has a limit wherever the threshold applies, if it is not its namesake.
    """
    return Field(
        None, ge=0, description=description, json_schema_extra={"metric": metric}, **bounds
    )


def thresholds_of(signals: Mapping[str, Signal]) -> type[Thresholds]:
    fields: Any = {f"max_{n}": (float | None, learned(s.description)) for n, s in signals.items()}
    return create_model("Limits", __base__=Thresholds, **fields)


def min_rows(name: str, rows: int, thresholds: Mapping[str, float]) -> float:
    """Up to this many rows cannot breach that signal, so no search for a group is needed."""
    amount = SIGNALS[name].amount or Amount()
    return min(amount.allowed(rows), thresholds.get(f"max_{name}", 1)) * rows

"""Every signal that has a learned limit, with its default allowance and its usual cause.

A signal NAME has the metric `gis.spatial.NAME`. With a description, it also has the threshold
`max_NAME`. `limits.py` says how a history changes an allowance.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from spatial_health.checks.limits import Amount
from spatial_health.compare.constants import (
    BULK,
    DISTINCT_FACTOR,
    FEW,
    FEWEST_VALUES,
    LARGE,
    MAGNITUDE,
    MINOR,
    NOTICEABLE,
    RARE,
    SEVERAL,
)
from spatial_health.model.report import CauseKind


class Signal(NamedTuple):
    kind: CauseKind
    amount: Amount = Amount()
    description: str = ""
    threshold: str = ""
    metric: str = ""
    """`threshold` and `metric` override the names that are derived from the signal's name."""
    most: float | None = None
    """The highest value that its threshold may be set to."""


_FEW_DOZEN = Amount(NOTICEABLE, max_rows=FEWEST_VALUES, edits_accumulate=True)
_GROUP = replace(_FEW_DOZEN, default=RARE, edits_accumulate=False)
ANY_ROW = Amount(min_rows=1, churns=False)
TWO_ROWS = replace(ANY_ROW, min_rows=2)
FOUND_KEY = replace(_GROUP, default=0.01, churns=False)
UNIQUE_NAMES = replace(FOUND_KEY, default=NOTICEABLE)
"""For a feed's free-text column, which may have been unique only by chance."""
_MOVED = Amount(NOTICEABLE, edits_accumulate=True)
CORRECTED = replace(_MOVED, default=BULK)
"""For moves of any length. It is high, since short, scattered moves are mostly corrections."""
_LOST = Amount(0.03, initial=MINOR, min_rows=FEW)
_REMOVED = Amount(MINOR, initial=0.5, min_rows=FEW, edits_accumulate=True)
_SHRUNK = Amount(NOTICEABLE, initial=MINOR)
_LARGEST = Amount(MAGNITUDE - 1)
_ROUNDED = Amount(NOTICEABLE, min_rows=FEW)
_STACKED = Amount(RARE, min_rows=FEW)
_COPIES = Amount(NOTICEABLE, max_rows=SEVERAL, churns=False)
_RESENT = Amount(BULK, initial=0.75, min_rows=1)
ROLLED_BACK = Amount(min_rows=FEWEST_VALUES)
"""For a snapshot that goes back to old rows. Undoing a few edits can rightly cause that."""
_SILENT = Amount(NOTICEABLE, initial=BULK, min_rows=SEVERAL)
_COUNT = Amount(LARGE)
_STRAYS = Amount(grows=True, is_cumulative=False)
_EMPTIED = Amount(0.08, initial=LARGE, min_rows=6)
_REWRITTEN = Amount(BULK, min_rows=SEVERAL, edits_accumulate=True)
# A tile's factor is judged as log(factor), and a shift or spike as asinh(x / 2), where x is its
# size in multiples of the earlier value range.
_TURNED = Amount(math.log(DISTINCT_FACTOR), initial=math.log(4), grows=True)
_RESCALED = Amount(math.log(1.5), initial=math.log(1.7), edits_accumulate=True)
_of_tile = partial(Amount, edits_accumulate=True)

_count = partial(Signal, threshold="count_tolerance", metric="gis.etl.feature_count_ratio")
_strays = partial(Signal, "outliers", metric="gis.spatial.stray_count")
_column = partial(Signal, "columns_changed", metric="gis.spatial.column_fault_count")
_values = partial(Signal, "values_damaged", metric="gis.spatial.damaged_column_count")
_tile = partial(Signal, "odd_tile", metric="gis.spatial.tile_fault_count")

OF_CHANGE = {
    "rows_lost_ratio": Signal("rows_missing", _LOST, "snapshot: rows lost and not replaced"),
    "removed_ratio": Signal("rows_missing", _REMOVED, "snapshot: rows removed, whatever is added"),
    "inflow_factor": Signal("rows_missing", _COUNT, "snapshot: drop in a log's new rows per day"),
    "region_missing_ratio": Signal("region_missing", _GROUP, "snapshot: rows gone as one group"),
    "region_moved_ratio": Signal("moved", _GROUP, "snapshot: rows moved as one group"),
    "region_doubled_ratio": Signal("loaded_twice", _GROUP, "snapshot: rows doubled as one group"),
    "moved_ratio": Signal("moved", _MOVED, "snapshot: rows that moved away"),
    "jumped_ratio": Signal(
        "jumped", Amount(edits_accumulate=True), "snapshot: rows that jumped far"
    ),
    "ids_swapped_ratio": Signal("ids_swapped", _FEW_DOZEN, "snapshot: rows with another's shape"),
    "ids_changed_ratio": Signal("ids_changed", _FEW_DOZEN, "snapshot: rows with a new id"),
    "reversed_ratio": Signal("reversed", _FEW_DOZEN, "snapshot: reversed lines"),
    "parts_lost_ratio": Signal("parts_lost", _FEW_DOZEN, "snapshot: rows that lost parts"),
    "reshaped_ratio": Signal("reshaped", _FEW_DOZEN, "snapshot: rows redrawn alike, as one group"),
    "size_lost_ratio": Signal("size_changed", _SHRUNK, "snapshot: length or area lost"),
    "size_growth_factor": Signal("size_changed", Amount(0.5), "snapshot: growth in size"),
    "detail_lost_ratio": Signal("simplified", Amount(0.3, 0.4), "snapshot: vertices lost"),
    "largest_area_factor": Signal("size_changed", _LARGEST, "snapshot: largest polygon's growth"),
    "heights_changed_ratio": Signal("heights_changed", _FEW_DOZEN, "rows with Z lost or rescaled"),
    "other_type_ratio": Signal("geometry_type", Amount(0.01), "rows of another geometry type"),
    "rounded_ratio": Signal("rounded", _ROUNDED, "rows that were newly rounded"),
    "count_factor": Signal("unusual_count", _COUNT, "feed: row count against the usual one"),
    "resent_ratio": Signal("resent", _RESENT, "rows that an earlier batch had"),
    "silent_ratio": Signal("region_missing", _SILENT, "feed: usual places that have no rows"),
    "displacement_factor": Signal("shifted", Amount(1), "feed: distance from earlier rows"),
}
OF_DUPLICATES = {
    "repeated_rows_ratio": Signal("loaded_twice", _COPIES, "rows that are copies of another"),
    "repeated_ids_ratio": Signal("repeated_ids", ANY_ROW, "rows that repeat an id"),
    "missing_ids_ratio": Signal("missing_ids", ANY_ROW, "rows without an id"),
    "stacked_ratio": Signal("stacked", _STACKED, "rows at one place"),
    "repeated_locations_ratio": Signal("loaded_twice", Amount(0.03), "rows that repeat a geometry"),
}
OF_TILES = {
    "tile_rearranged_factor": _tile(_TURNED, "tiles: gain in fit after mirroring or swapping"),
    "tile_data_lost_ratio": _tile(_of_tile(MINOR, LARGE), threshold="max_nodata_excess"),
    "tile_class_lost_ratio": _tile(_of_tile(math.log(5)), "tiles: share of a class that is lost"),
    "tile_class_new_ratio": _tile(_of_tile(0.005), "tiles: pixels between the earlier classes"),
    "tile_damaged_ratio": _tile(Amount(NOTICEABLE), "tiles: values that follow a faulty pattern"),
    "tile_one_value_ratio": _tile(_of_tile(BULK, LARGE), "tiles: values that turn into one"),
    "tile_rescaled_factor": _tile(_RESCALED, "tiles: change in scale", "max_tile_scale_factor"),
    "tile_shift_factor": _tile(_of_tile(math.asinh(1)), threshold="max_value_excess"),
    "tile_spike_factor": _tile(_of_tile(math.asinh(1)), threshold="max_value_excess"),
    "tile_spread_factor": _tile(_of_tile(math.log(MAGNITUDE)), threshold="max_tile_scale_factor"),
}
"""Signals with a specific cause come first, since a tile is reported only for its first breach."""
SIGNALS = {
    **OF_CHANGE,
    **OF_DUPLICATES,
    **OF_TILES,
    "count_lost": _count("rows_missing", _COUNT, "snapshot: count ratio within 1 ± this"),
    "count_gained": _count("loaded_twice", replace(_COUNT, grows=True)),
    "stray_meters": _strays(_STRAYS, "how far rows may lie from all known places"),
    "values_lost_ratio": _column(_EMPTIED, "share of its values that a column may lose", most=1),
    "damaged_values_ratio": _values(_FEW_DOZEN, "share of a column's values that may be damaged"),
    "scale_factor": _values(Amount(1.5), "how many times larger or smaller a column may get"),
    "relative_change_ratio": _values(Amount(0.5), "snapshot: change against the column's spread"),
    "time_gap_factor": _values(),
    "time_span_factor": _values(),
    "rewritten_ratio": Signal("values_rewritten", _REWRITTEN, "snapshot: values that changed"),
}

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


def min_rows(name: str, rows: int, thresholds: Mapping[str, float]) -> float:
    """The most rows that cannot breach the signal. With no more, the group search is skipped."""
    return min(SIGNALS[name].amount.allowed(rows), thresholds.get(f"max_{name}", 1)) * rows

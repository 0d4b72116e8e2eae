"""The default allowance of each amount. `limits.py` says how a history changes it."""

import math
from collections.abc import Mapping
from dataclasses import replace

from spatial_health.checks.limits import Amount

_BLOCK = Amount(0.02, max_rows=21)
_SYSTEMATIC = Amount(0.05, max_rows=21, piles_up=True)
FOUND_KEY = Amount(0.01, max_rows=21, churns=False)
UNIQUE_NAMES = replace(FOUND_KEY, default=0.05)
"""For a feed's column of words, which may have been unique by chance."""
_ANY_ROW = Amount(min_rows=1, churns=False)
AMOUNTS = {
    **dict.fromkeys(("region_missing_ratio", "region_moved_ratio", "region_doubled_ratio"), _BLOCK),
    **dict.fromkeys(
        ("ids_swapped_ratio", "ids_changed_ratio", "heights_changed_ratio"), _SYSTEMATIC
    ),
    **dict.fromkeys(("reversed_ratio", "parts_lost_ratio", "reshaped_ratio"), _SYSTEMATIC),
    "damaged_values_ratio": _SYSTEMATIC,
    "jumped_ratio to 0, 0": _ANY_ROW,
    "jumped_ratio swapped": replace(_ANY_ROW, min_rows=2),
    **dict.fromkeys(("repeated_ids_ratio", "missing_ids_ratio"), _ANY_ROW),
    **dict.fromkeys(("repeated_ids_ratio found", "missing_ids_ratio found"), FOUND_KEY),
    "jumped_ratio": Amount(piles_up=True),
    "count_lost": Amount(0.2),
    "count_gained": Amount(0.2, grows=True),
    "rows_lost_ratio": Amount(0.03, at_first=0.1, min_rows=5),
    "removed_ratio": Amount(0.1, at_first=0.5, min_rows=5, piles_up=True),
    "moved_ratio": Amount(0.05, piles_up=True),
    "size_lost_ratio": Amount(0.05, at_first=0.1),
    "size_growth_factor": Amount(0.5),
    "largest_area_factor": Amount(9),
    "detail_lost_ratio": Amount(0.3, at_first=0.4),
    "other_type_ratio": Amount(0.01),
    "rounded_ratio": Amount(0.05, min_rows=5),
    "repeated_rows_ratio": Amount(0.05, max_rows=11, churns=False),
    "repeated_locations_ratio": Amount(0.03),
    "stacked_ratio": Amount(0.02, min_rows=5),
    "values_lost_ratio": Amount(0.08, at_first=0.2, min_rows=6),
    "scale_factor": Amount(1.5),
    "rewritten_ratio": Amount(0.15, min_rows=10, piles_up=True),
    "stray_meters": Amount(grows=True),
    "resent_ratio": Amount(0.25, at_first=0.75, min_rows=1),
    "silent_ratio": Amount(0.05, at_first=0.15, min_rows=11),
    "displacement_factor": Amount(1),
    # Of tiles. A factor is judged by its logarithm, and a number of spans by asinh(spans / 2).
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


def min_rows(name: str, rows: int, thresholds: Mapping[str, float]) -> float:
    """Up to this many rows cannot breach that amount, so no search for a group is needed."""
    return min(AMOUNTS[name].allowed(rows), thresholds.get(f"max_{name}", 1)) * rows

"""What each learned limit allows of any dataset, by the name of its number. History only adds to it."""

from dataclasses import replace

from spatial_health.checks.usual import Allowance

# Ordinary edits rarely give this many neighbours one fate. The half keeps rounding out of it.
_DOZENS = Allowance(least=0.02, most_rows=20.5)
_DOZENS_OF_EDITS = replace(_DOZENS, least=0.05, piles_up=True)

SNAPSHOT = {
    "count_lost": Allowance(least=0.2, fewest_rows=0),
    "count_gained": Allowance(least=0.2, fewest_rows=0, grows=True),
    "rows_lost_ratio": Allowance(least=0.03, at_first=0.1, fewest_rows=4.5),
    "removed_ratio": Allowance(least=0.1, at_first=0.5, fewest_rows=4.5, piles_up=True),
    "region_missing_ratio": _DOZENS,
    "region_moved_ratio": _DOZENS,
    "region_doubled_ratio": _DOZENS,
    "moved_ratio": Allowance(least=0.05, piles_up=True),
    "jumped_ratio": Allowance(piles_up=True),  # people correct a few such rows
    "jumped_ratio to 0, 0": Allowance(fewest_rows=0.5),
    "jumped_ratio swapped": Allowance(fewest_rows=0.5),
    "ids_swapped_ratio": _DOZENS_OF_EDITS,
    "ids_changed_ratio": _DOZENS_OF_EDITS,
    "heights_changed_ratio": _DOZENS_OF_EDITS,
    "reversed_ratio": _DOZENS_OF_EDITS,
    "parts_lost_ratio": _DOZENS_OF_EDITS,
    "size_lost_ratio": Allowance(least=0.05, at_first=0.1),
    "size_growth_factor": Allowance(least=0.5),
    "largest_area_factor": Allowance(least=9),
    "detail_lost_ratio": Allowance(least=0.3, at_first=0.4),
    "other_type_ratio": Allowance(least=0.01),
    "rounded_ratio": Allowance(least=0.05, fewest_rows=4.5),
    "repeated_rows_ratio": Allowance(least=0.05, most_rows=10.5),
    "repeated_locations_ratio": Allowance(least=0.03),
    "stacked_ratio": Allowance(least=0.02),
    "repeated_ids_ratio": Allowance(fewest_rows=0.5),
    "missing_ids_ratio": Allowance(fewest_rows=0.5),
    "values_lost_ratio": Allowance(least=0.2, fewest_rows=5.5),
    "damaged_values_ratio": _DOZENS_OF_EDITS,
    "scale_factor": Allowance(least=1.5),
    "rewritten_ratio": Allowance(least=0.15, fewest_rows=9.5, piles_up=True),
    "stray_meters": Allowance(grows=True),
}
# How much less often neighbours may share a value in a feed's batch than they typically do.
GOES_WITH_ITS_PLACE = Allowance(least=0.15, times=0.8, needs=3)


def _share(least: float, fewest_rows: float = 2.5) -> Allowance:
    """In a feed, the share itself has a usual level. In a snapshot, the number is its rise."""
    return Allowance(least=least, fewest_rows=fewest_rows, times=0.5, ceiling=1, needs=1)


FEED = {
    "count_factor more": Allowance(times_at_first=2, needs=2, grows=True),
    "count_factor fewer": Allowance(times_at_first=2, needs=2),
    "resent_ratio": Allowance(least=0.25, at_first=0.75, times=0.5, ceiling=1, fewest_rows=0),
    "silent_ratio": Allowance(least=0.05, fewest_rows=10),
    "displacement_factor": Allowance(least=1, times=0),
    "values_lost_ratio": Allowance(times=0.2, needs=1, fewest_rows=5.5),
    "stray_meters": Allowance(grows=True),
    "damaged_values_ratio": Allowance(least=0.01, fewest_rows=4.5),
    "scale_factor": Allowance(least=1.5, at_first=7),
    "other_type_ratio": _share(0.01),
    "rounded_ratio": _share(0.05, 4.5),
    "heights_changed_ratio": _share(0.05),
    "stacked_ratio": _share(0.05, 4.5),
    "repeated_rows_ratio": _share(0.01),
    "repeated_locations_ratio": _share(0.03),
    "repeated_ids_ratio": _share(0, 0.5),
    "missing_ids_ratio": _share(0, 0.5),
}

# Most of these are logarithms. Values that swing at all swing far on some days, hence `times`.
TILES = {
    "tile_rearranged_factor": Allowance(
        least=1.0986, at_first=1.3863, times=3, grows=True
    ),  # 3 and 4 times
    "tile_unpacked_factor": Allowance(least=0.1),
    "tile_rescaled_factor": Allowance(
        least=0.4055, at_first=0.5306, times=4, piles_up=True
    ),  # 1.5, 1.7
    "tile_data_lost_ratio": Allowance(least=0.1, at_first=0.2, times=3, piles_up=True),
    "tile_one_value_ratio": Allowance(least=0.15, at_first=0.2, times=3, piles_up=True),
    "tile_class_lost_ratio": Allowance(least=1.6094, piles_up=True),  # a fifth is left
    "tile_shift_factor": Allowance(least=0.8814, times=3, piles_up=True),  # 2 spans
    "tile_spike_factor": Allowance(least=0.8814, times=3, piles_up=True),  # 2 spans
    "tile_spread_factor": Allowance(least=2.3026, times=3, piles_up=True),  # 10 times
}

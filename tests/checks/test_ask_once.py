"""Invalid rows that a person has released are not asked about again."""

import numpy as np
import pytest
import shapely

from spatial_health import check
from tests.support import editions


def crossed(layer, rows):
    def bow_ties(shapes):
        corners = np.array([[0, 0], [20, 20], [20, 0], [0, 20]])
        centres = shapely.get_coordinates(shapely.centroid(shapes))
        return shapely.polygons(centres[:, None] + corners - 10)

    return editions.reshaped(layer, rows, bow_ties)


def held_by_validity(batches, *, once=False, **options):
    """Each held batch is released."""
    held = []
    for number, layer in enumerate(batches):
        own = {"ledger": "runs.db", "batch_id": number, "diagnose": False, **options}
        report = check(layer, **own)
        held.append(report.check("validity").holds)
        if report.verdict == "skip":
            editions.release(number, once=once)
            assert check(layer, **own).verdict == "pass"
    return held


def snapshots(*counts):
    layer = editions.polygons(0)
    return [
        crossed(layer, editions.scattered(count)).drop(index=number)
        for number, count in enumerate(counts)
    ]


def test_a_snapshots_released_rows_stop_counting_and_new_ones_count_in_full():
    assert held_by_validity(snapshots(7, 7, 7, 14)) == [True, False, False, True]


def test_they_still_warn_and_are_in_the_metric():
    held_by_validity(snapshots(7))
    report = check(snapshots(7, 7)[1], ledger="runs.db", batch_id="next")
    assert (report.why, report.metrics["gis.spatial.geometry_invalid_ratio"]) == ("", 7 / 899)
    assert "still invalid, and released earlier: 7 rows" in report.warnings


@pytest.mark.parametrize("options", [{"once": True}, {"thresholds": {"max_invalid_ratio": 0.005}}])
def test_not_after_a_release_for_once_nor_under_a_limit_that_is_set(options):
    assert held_by_validity(snapshots(7, 7, 7), **options) == [True] * 3


@pytest.mark.parametrize(("once", "third"), [(False, False), (True, True)])
def test_two_releases_teach_a_feed_its_share(once, third):
    days = [editions.reshaped(editions.day(n), slice(9), lambda _: None) for n in (1, 2, 3)]
    assert held_by_validity(days, once=once, load="incremental") == [True, True, third]

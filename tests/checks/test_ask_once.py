"""Invalid rows, gaps and overlaps that a person has released are not asked about again."""

import geopandas
import numpy as np
import pandas as pd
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


def held_by(name, batches, *, once=False, **options):
    """Each held batch is released."""
    held = []
    for number, layer in enumerate(batches):
        own = {"ledger": "runs.db", "batch_id": number, "diagnose": False, **options}
        report = check(layer, **own)
        held.append(report.check(name).holds)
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
    assert held_by("validity", snapshots(7, 7, 7, 14)) == [True, False, False, True]


def test_they_still_warn_and_are_in_the_metric():
    held_by("validity", snapshots(7))
    report = check(snapshots(7, 7)[1], ledger="runs.db", batch_id="next")
    assert (report.why, report.metrics["gis.spatial.geometry_invalid_ratio"]) == ("", 7 / 899)
    assert "still invalid, and released earlier: 7 rows" in report.warnings


@pytest.mark.parametrize("options", [{"once": True}, {"thresholds": {"max_invalid_ratio": 0.005}}])
def test_not_after_a_release_for_once_nor_under_a_limit_that_is_set(options):
    assert held_by("validity", snapshots(7, 7, 7), **options) == [True] * 3


@pytest.mark.parametrize(("once", "third"), [(False, False), (True, True)])
def test_two_releases_teach_a_feed_its_share(once, third):
    days = [editions.reshaped(editions.day(n), slice(9), lambda _: None) for n in (1, 2, 3)]
    assert held_by("validity", days, once=once, load="incremental") == [True, True, third]


def blocks():
    x, y = np.multiply(np.divmod(np.arange(900), 30), 50) + np.reshape(editions.ORIGIN, (2, 1))
    shapes = shapely.box(x, y, x + 50, y + 50)
    return geopandas.GeoDataFrame({"pin": 3 * np.arange(900)}, geometry=shapes, crs=25832)


APART = [62 + 60 * row + 3 * column for row in range(4) for column in range(9)]


def with_gaps(count):
    return blocks().drop(APART[:count])


def with_flats(count):
    """Each flat has the shape of its whole parcel."""
    flats = blocks().loc[APART[:count]].assign(pin=lambda own: own.pin + 1)
    return pd.concat([blocks(), flats], ignore_index=True)


@pytest.mark.parametrize("edition", [with_gaps, with_flats])
def test_two_releases_teach_a_coverage_how_many_new_faults_are_usual(edition):
    held = held_by("topology", map(edition, (0, 1, 2, 3, 9)), load="snapshot")
    assert held == [False, True, True, False, True]


@pytest.mark.parametrize(
    "options",
    [
        {"once": True},
        {"thresholds": {"max_topology_fault_ratio": 0}},
        {"expect": {"no_gaps": True}},
    ],
)
def test_releases_teach_nothing_if_for_once_or_against_a_users_rule(options):
    assert held_by("topology", map(with_gaps, range(4)), load="snapshot", **options)[3]


def test_released_gaps_excuse_only_gaps_of_their_size_and_those_warn():
    held_by("topology", map(with_gaps, range(3)), load="snapshot")

    def topology(layer):
        return check(layer, ledger="runs.db", load="snapshot", record=False).check("topology")

    assert topology(with_gaps(2).drop([615, 616, 617])).holds
    assert topology(with_flats(3).drop([*APART[:2], 900, 901])).holds
    (warning,) = topology(with_gaps(3)).warnings
    assert warning.startswith("1 new gap")
    assert warning.endswith("the limit from two releases")

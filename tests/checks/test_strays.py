"""Many rows that lie far off, or nowhere on Earth."""

import pandas as pd
import pytest

from spatial_health import check
from tests.support import editions
from tests.support.lots import lots, save, shifted


def judged(layer, number, load):
    return check(layer, ledger="runs.db", batch_id=number, load=load, diagnose=False)


def partly_moved(layer, share, metres):
    return editions.moved(layer, slice(round(share * len(layer))), (metres, 0))


@pytest.mark.parametrize("share", [0.1, 0.4])
@pytest.mark.parametrize(("batches", "metres"), [(1, 5e10), (1, 300_000), (5, 50_000)])
def test_they_are_no_growth_of_a_feed_whose_area_has_not_settled(batches, metres, share):
    for number in range(batches):
        assert judged(editions.day(number), number, "incremental").verdict == "pass"
    report = judged(partly_moved(editions.day(batches), share, metres), batches, "incremental")
    assert report.check("extent").verdict == "skip"
    assert report.metrics["gis.spatial.stray_count"] == round(share * report.features)


def test_a_snapshot_may_add_no_row_that_is_nowhere_on_earth():
    judged(layer := editions.points(0), 0, "snapshot")
    added = partly_moved(editions.layer_of(layer.geometry[:10].to_numpy(), 10_000), 1, 5e10)
    report = judged(pd.concat([layer, added], ignore_index=True), 1, "snapshot")
    assert (report.verdict, report.metrics["gis.spatial.stray_count"]) == ("skip", 10)


def test_a_stray_does_not_hide_the_rows_that_are_shifted():
    batch = pd.concat([shifted(lots(), 30), shifted(lots(1, rows=1, first=500), 90_000)])
    found = check(batch, reference=save(lots(), "before.parquet")).check("extent")
    assert found.counts == {"outside the reference": 1, "shifted": 120}

"""Habits of good data that look like damage, each beside the damage that it resembles."""

import numpy as np
import pytest

from spatial_health import check
from tests.support.lots import lots, save, shifted


def judged(layer, batch_id, **options):
    own = {"dataset": "lots", "ledger": "runs.db", "diagnose": False}
    return check(save(layer, "lots.parquet"), batch_id=batch_id, **own | options)


def reports(day, rows=120):
    """A fifth of them come from the addresses of other days, for the same reason."""
    own = lots(day, rows, first=1000 * day).assign(
        street=[f"{day} street {n}" for n in range(rows)]
    )
    recurring = lots(0, rows)[: rows // 5]
    own.loc[recurring.index, ["geometry", "zone"]] = recurring[["geometry", "zone"]]
    own.loc[recurring.index, "street"] = [f"market {n}" for n in recurring.index]
    return own.assign(block=own.street, postcode=own.street)


def test_a_feed_whose_addresses_recur_is_taken_for_a_feed():
    judged(reports(1), 1)
    report = judged(reports(2), 2)
    assert (report.load, report.why) == ("incremental", "")


def test_a_batch_that_shares_as_many_whole_rows_is_asked_about():
    judged(reports(1), 1)
    resent = reports(2)
    resent[:24] = reports(1)[:24]
    assert "a full snapshot, or a part of a feed?" in judged(resent, 2).why


def by_hours(day, *busy):
    """Most events of a day fall into a few hours."""
    return lots(day, 300, first=1000 * day).assign(hour=np.resize(busy, 300))


@pytest.mark.parametrize(("hours", "verdict"), [((0, 7, 12, 14, 20, 22), "pass"), ((0,), "skip")])
def test_a_columns_common_values_may_differ_by_batch(hours, verdict):
    for day in range(1, 8):
        busy = np.random.default_rng(day).permutation(np.arange(6, 24))[:6]
        assert judged(by_hours(day, *busy), day, load="incremental").why == ""
    assert judged(by_hours(8, *hours), 8, load="incremental").verdict == verdict


def in_districts(day, rows, districts):
    number = (np.random.default_rng(day).permutation(rows) % districts + 8 * day) % 28
    return lots(day, rows, first=1000 * day).assign(
        ward=[f"ward {n}" for n in number], borough=[f"borough {n % 4}" for n in number]
    )


def test_a_column_is_judged_with_its_usual_partner_however_few_pairs_that_has():
    for day in range(1, 7):
        judged(in_districts(day, 40, 10), day, load="incremental")
    assert judged(in_districts(7, 40, 28), 7, load="incremental", record=False).why == ""
    parted = in_districts(7, 40, 10)
    parted["borough"] = np.roll(parted.borough, 1)
    assert "rows with the same" in judged(parted, 7, load="incremental").why


@pytest.mark.parametrize(("new", "verdict"), [("CITY PARKS", "pass"), ("#REF!", "skip")])
def test_a_new_category_may_have_another_number_of_words(new, verdict):
    before = lots(rows=600).assign(owner=np.resize(["STATE", "PRIVATE", "COUNTY"], 600))
    after = before.copy()
    after.loc[np.random.default_rng(0).permutation(600)[:40], "owner"] = new
    assert check(save(after, "b.parquet"), reference=save(before, "a.parquet")).verdict == verdict


@pytest.mark.parametrize(("rows", "verdict"), [(2, "pass"), (40, "skip")])
def test_two_large_rows_may_be_redrawn(rows, verdict):
    before = shifted(lots(rows=40), 0)
    before.loc[:1, "geometry"] = before[:2].scale(12, 12)
    after = before.copy()
    after.loc[: rows - 1, "geometry"] = before[:rows].scale(0.8, 0.8)
    assert check(save(after, "b.parquet"), reference=save(before, "a.parquet")).verdict == verdict


def test_a_sampled_column_that_is_damaged_in_every_row_is_held():
    """At this size, the sample's share of the rows rounds to just over 1."""
    before = lots(rows=49691)
    after = save(before.assign(zone=before.zone.str.upper()), "after.parquet")
    report = check(after, reference=save(before, "before.parquet"), id_column="pin", diagnose=False)
    assert "zone has another letter case" in report.why

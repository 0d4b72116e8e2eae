"""Habits of good data that look like damage, each beside the damage that it resembles."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from spatial_health import check
from tests.support import editions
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
    assert "correlation of borough with ward" in judged(parted, 7, load="incremental").why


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


def against(before, after):
    return check(save(after, "b.parquet"), reference=save(before, "a.parquet"), diagnose=False)


@pytest.mark.parametrize(("metres", "verdict"), [(25, "pass"), (150, "skip")])
def test_a_scattered_tenth_of_the_points_may_be_corrected_but_not_pass_their_neighbours(
    metres, verdict
):
    before = editions.points(0)
    steps = np.random.default_rng(0).normal(size=(90, 2))
    steps *= metres / np.hypot(*steps.T)[:, np.newaxis]
    assert against(before, editions.moved(before, editions.scattered(90), steps)).verdict == verdict


def test_missing_geometries_that_are_filled_in_are_no_other_type():
    after = editions.polygons(0)
    before = editions.reshaped(after, editions.scattered(30), lambda _: None)
    assert against(before, after).why == ""


def after_a_week_of(batch, last):
    """The report on `last`, once seven batches of a feed have passed."""
    for day in range(1, 8):
        assert judged(batch(day), day, load="incremental").why == ""
    return judged(last, 8, load="incremental")


def events(day, rows=200):
    return lots(day, rows, first=1000 * day)


def with_sources(day):
    """The longer name has about 15% of the rows, so the quantile of the lengths keeps changing."""
    is_long = np.random.default_rng(day).random(200) < (0.17 if day < 4 else 0.11)
    return events(day).assign(source=np.where(is_long, "other", "MDC"))


@pytest.mark.parametrize(("width", "verdict"), [(9, "pass"), (4, "skip")])
def test_what_counts_as_a_long_text_may_change_from_batch_to_batch(width, verdict):
    last = with_sources(8)
    report = after_a_week_of(with_sources, last.assign(source=last.source.str[:width]))
    assert report.verdict == verdict


def by_day_and_night(day, hours_off=0):
    hours = np.random.default_rng(day).normal(14, 4, 200) % 24 + hours_off
    return events(day).assign(at=pd.Timestamp(2026, 3, day) + pd.to_timedelta(hours, "h"))


@pytest.mark.parametrize(("hours_off", "verdict"), [(1, "pass"), (-8, "skip")])
def test_summer_time_passes_and_another_time_zone_does_not(hours_off, verdict):
    report = after_a_week_of(by_day_and_night, by_day_and_night(8, hours_off))
    assert (report.verdict, "busier half" in report.why) == (verdict, verdict == "skip")


def with_remarks(day, blank=0.5):
    chance = np.random.default_rng(day)
    remarks = pd.Series(chance.choice(["late", "loud", "lost"], 200))
    return events(day).assign(remark=remarks.mask(chance.random(200) < blank))


@pytest.mark.parametrize(("blank", "verdict"), [(0.15, "pass"), (0, "skip")])
def test_a_feeds_blanks_may_get_fewer_but_not_vanish(blank, verdict):
    assert after_a_week_of(with_remarks, with_remarks(8, blank)).verdict == verdict


def test_a_year_that_gains_decimals_is_held_though_it_describes_the_batch():
    report = after_a_week_of(
        lambda day: events(day).assign(year=2026.0), events(8).assign(year=6647.3)
    )
    assert "year has a new precision" in report.why


def trips(day):
    """A timetable of which a tenth changes each day, with that day's delays and vehicles."""
    own, chance = lots(rows=300), np.random.default_rng(day)
    for name in ("delay", "vehicle"):
        own[name] = chance.integers(1000, 9000, 300)
    return own.drop(chance.permutation(300)[:30])


def test_the_trips_of_a_timetable_are_taken_for_a_feed():
    judged(trips(1), 1)
    report = judged(trips(2), 2)
    assert (report.load, report.why) == ("incremental", "")


@pytest.mark.parametrize(("added", "verdict"), [(100, "pass"), (0, "skip")])
def test_the_oldest_rows_of_a_rolling_window_may_go(added, verdict):
    every = lots(rows=500).sample(frac=1, random_state=0)
    assert against(every[:400], every[100 : 400 + added]).verdict == verdict


@pytest.mark.parametrize(("rows", "verdict"), [(600, "pass"), (0, "skip")])
def test_some_values_that_are_measured_anew_share_a_factor_by_chance(rows, verdict):
    chance, before = np.random.default_rng(0), lots(rows=1000)
    after, order = before.copy(), chance.permutation(1000)
    after.loc[order[:rows], "price"] *= chance.uniform(0.3, 0.7, rows)
    after.loc[order[-70:], "price"] *= 0.5
    assert against(before, after).verdict == verdict


@pytest.mark.parametrize(("cut", "verdict"), [(-len(" County"), "pass"), (4, "skip")])
def test_an_editor_may_drop_a_word_from_one_districts_names(cut, verdict):
    district = np.random.default_rng(0).permutation(1000) % 25
    names = [f"Lake{'e' * (n % 7)} {n}" + " County" * int(district[n] < 20) for n in range(1000)]
    before = lots(rows=1000).assign(district=district, name=names)
    after = before.assign(name=before.name.mask(district == 0, before.name.str[:cut]))
    assert against(before, after).verdict == verdict


def test_a_piece_of_a_winding_line_is_not_a_reversed_line():
    chance = np.random.default_rng(0)
    paths = chance.uniform(0, 20_000, (8000, 1, 2)) + chance.normal(0, 20, (8000, 7, 2)).cumsum(1)
    paths += 500_000, 5_700_000
    pieces = [*shapely.linestrings(paths[:, :4]), *shapely.linestrings(paths[:, 3:])]
    geopandas.GeoSeries(shapely.linestrings(paths), crs=25832).to_frame("geometry").to_parquet(
        "whole.parquet"
    )
    report = check(geopandas.GeoSeries(pieces, crs=25832), reference="whole.parquet")
    assert report.metrics["gis.spatial.reversed_ratio"] < 0.001
    assert report.check("change").verdict == "pass"


@pytest.mark.parametrize(("rows", "is_asked"), [(60, False), (1500, False), (20, True)])
def test_a_feeds_second_batch_may_have_several_times_the_rows(rows, is_asked):
    judged(lots(1, 300), 1)
    report = judged(lots(2, rows, first=1000), 2)
    assert (report.load, report.load_is_unclear) == ("incremental", is_asked)


def test_a_column_that_was_always_zero_may_have_decimals():
    rainfall = np.random.default_rng(0).gamma(1, 0.1, 300).round(2)
    for day in (1, 2):
        judged(lots(day, 300, first=1000 * day).assign(rain=0.0), day, load="incremental")
    wet = lots(3, 300, first=3000).assign(rain=rainfall)
    assert judged(wet, 3, load="incremental").why == ""


@pytest.mark.parametrize(("earlier_rows", "verdict"), [(4, "pass"), (400, "skip")])
def test_a_few_earlier_rows_say_little_about_the_usual_share(earlier_rows, verdict):
    judged(lots(1, earlier_rows).assign(note="checked"), 1, load="incremental")
    later = lots(2, 70, first=1000).assign(note=np.resize(["checked"] * 3 + [None] * 4, 70))
    assert judged(later, 2, load="incremental").check("attributes").verdict == verdict


def ranking(week):
    """Sales so far. Most shops have few, so many have the same count and the same share."""
    rates = np.random.default_rng(0).lognormal(-1, 1.5, 300)
    sales = 1 + sum(np.random.default_rng(n).poisson(rates) for n in range(week))
    return lots(rows=300).assign(sales=sales, share=(sales / sales.sum()).round(4))


def test_counts_and_shares_may_be_recomputed_in_every_edition():
    assert [judged(ranking(week), week).why for week in range(6, 18)] == [""] * 12


def test_a_recomputed_column_may_not_be_zeroed_for_one_group():
    judged(ranking(40), 1)
    spoiled = ranking(41)
    spoiled.loc[spoiled.zone == "a", "sales"] = 0
    assert "values: sales" in judged(spoiled, 2).why


@pytest.mark.parametrize(("west", "verdict"), [(0, "pass"), (30, "skip")])
def test_shapes_that_grow_on_one_side_have_not_drifted(west, verdict):
    x, y = (editions.ORIGIN + np.random.default_rng(0).uniform(0, 50_000, (120, 2))).T
    before = lots().set_geometry(shapely.box(x, y, x + 500, y + 500), crs=25832)
    after = before.set_geometry(shapely.box(x + west, y, x + 550, y + 500), crs=25832)
    assert against(before, after).check("extent").verdict == verdict


@pytest.mark.parametrize(("decimals", "says"), [(2, ""), (0, "price has fewer digits than it had")])
def test_a_recomputed_column_keeps_its_precision(decimals, says):
    before = lots(rows=300)
    why = against(before, before.assign(price=lots(1, 300).price.round(decimals))).why
    assert (bool(why), says in why) == (bool(says), True)


def test_unix_times_may_lose_their_milliseconds():
    before = lots().assign(created=1_712_000_000_000 + np.arange(120) * 7_654_321)
    assert against(before, before.assign(created=before.created // 1000 * 1000)).why == ""

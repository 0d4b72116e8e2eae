"""Snapshots of recent events, in which old rows expire and new ones come at the same places."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from spatial_health import check
from spatial_health.editions import moves
from tests.support.editions import ORIGIN
from tests.support.lots import lots, save, shifted

STATIONS = shapely.points(ORIGIN + np.random.default_rng(0).uniform(0, 5000, (30, 2)))


def of_day(day):
    chance = np.random.default_rng(day)
    station, hour = np.divmod(np.arange(4 * len(STATIONS)), 4)
    columns = {
        "station": [f"S{n}" for n in station],
        "day": day,
        "time": pd.Timestamp("2026-03-01") + pd.to_timedelta(24 * day + 6 * hour, "h"),
        "level": chance.normal(40, 5, len(station)).round(2),
    }
    return geopandas.GeoDataFrame(columns, geometry=STATIONS[station], crs=25832)


def readings(first, last):
    """They have no key, and are sorted by station, so the oldest are all over the file."""
    return pd.concat(map(of_day, range(first, last))).sort_values("station", ignore_index=True)


def against(before, after):
    return check(save(after, "after.parquet"), reference=save(before, "before.parquet"))


@pytest.mark.parametrize("without", [[], ["time"], ["day"]])
def test_a_stations_newest_readings_are_no_edits_of_its_oldest(without):
    report = against(*(readings(n, n + 12).drop(columns=without) for n in (0, 1)))
    assert report.why == ""
    assert (report.changes.removed, report.changes.added, report.changes.edited) == (120, 120, 0)


FAULTS = {
    "level is 100 times what it was": lambda own: own.assign(level=own.level * 100),
    "with the same station": lambda own: own[own.station != "S7"],
    "time has moved by": lambda own: own.assign(time=own.time + pd.Timedelta(minutes=90)),
    "are gone": lambda own: own[own.day > 4],
}


@pytest.mark.parametrize("says", FAULTS)
def test_a_fault_in_a_rolling_window_is_held(says):
    assert says in against(readings(0, 12), FAULTS[says](readings(1, 13))).why


def test_the_lowest_ids_do_not_expire():
    every = lots(rows=4000).assign(pin=np.arange(4000) * 7)
    assert "are gone" in against(every[:3975], every[60:]).why


def stops(week):
    """Most are at the few crossings of the town centre."""
    chance = np.random.default_rng(week)
    crossings = ORIGIN + chance.normal(0, 12, (1000, 2)).round() * 100
    columns = {"stop": [f"{week}-{n}" for n in range(1000)]}
    return geopandas.GeoDataFrame(columns, geometry=shapely.points(crossings), crs=25832)


def test_a_log_of_events_gains_rows_at_the_places_that_it_has():
    before = pd.concat(map(stops, range(8)), ignore_index=True)
    assert against(before, pd.concat([before, stops(8)], ignore_index=True)).why == ""


@pytest.mark.parametrize("west", [0, -600])
def test_a_district_of_such_a_log_is_not_loaded_twice(west):
    before = pd.concat(map(stops, range(8)), ignore_index=True)
    x, y = np.add(ORIGIN, [west, 0])
    again = before.cx[x : x + 600, y : y + 600].assign(stop=lambda own: "b" + own.stop)
    assert "are duplicated" in against(before, pd.concat([before, again], ignore_index=True)).why


def test_edited_readings_are_paired_by_their_other_values():
    before = readings(0, 12).assign(state="raw", flow=lambda own: (own.level**2).round(1))
    after = before.assign(state=before.state.mask(before.day > 9, "checked"))
    report = against(before, after.sample(frac=1, random_state=0))
    assert (report.why, report.changes.columns) == ("", {"state": 240})


def test_a_countdown_may_go_down_by_one():
    before = lots(rows=600).assign(days_left=np.random.default_rng(0).integers(1, 50, 600))
    assert against(before, before.assign(days_left=before.days_left - 1)).verdict == "pass"


def test_noise_in_the_last_digits_makes_no_new_stack():
    before = readings(0, 12)
    noisy = shapely.transform(before.geometry.array, lambda xy: xy * (1 + 1e-15))
    assert against(before, before.set_geometry(noisy, crs=25832)).why == ""


def test_all_rows_of_a_stack_move_in_one_step(monkeypatch):
    searches, search = [], moves.common
    monkeypatch.setattr(moves, "common", lambda *own: searches.append(1) or search(*own))
    before = readings(0, 12)
    assert "the features moved 30" in against(before, shifted(before, 30)).why
    assert len(searches) == 1


def test_rows_that_expire_do_not_excuse_a_lost_station():
    def judged(layer, day):
        return check(layer, ledger="runs.db", batch_id=day, load="snapshot")

    assert [judged(readings(day, day + 8), day).why for day in range(4)] == [""] * 4
    assert (
        "with the same station" in judged(FAULTS["with the same station"](readings(4, 12)), 4).why
    )


def after_history(layer, window=lambda day: readings(day + 10, day + 18), **options):
    for day, own in enumerate([*map(window, range(6)), layer]):
        report = check(own, ledger="runs.db", batch_id=day, load="snapshot", **options)
        assert own is layer or report.why == ""
    return report


def events(first, last):
    """They are at new places each day, and in order of time."""
    days = (
        lots(day, 150, 150 * day).assign(time=of_day(day).time[0]) for day in range(first, last)
    )
    return pd.concat(days, ignore_index=True)


def week(day):
    return events(day + 10, day + 17)


@pytest.mark.parametrize("day", [-2, 2], ids=["never seen", "sent before"])
def test_a_window_that_moves_back_is_held(day):
    assert "the batch covers an earlier period" in after_history(week(day), week).why


def test_a_window_may_undo_its_last_load():
    assert after_history(week(4), week).why == ""


def test_a_day_from_the_middle_of_a_window_must_not_be_missing():
    holed = pd.concat([events(16, 19), events(20, 23)], ignore_index=True)
    assert "are gone: consecutive rows" in after_history(holed, week).why


@pytest.mark.parametrize("name", ["max_rows_lost_ratio", "count_tolerance"])
def test_a_threshold_on_losses_allows_a_missing_day(name):
    holed = pd.concat([events(16, 19), events(20, 23)], ignore_index=True)
    assert after_history(holed, week, thresholds={name: 0.3}).why == ""


def test_a_logs_new_day_is_no_edit_of_a_lost_one():
    after = readings(0, 13)
    report = against(readings(0, 12), after[after.day != 5])
    assert (report.changes.removed, report.changes.added, report.changes.edited) == (120, 120, 0)
    assert "are gone" in report.why


@pytest.mark.parametrize(
    ("factor", "offset", "verdict"), [(0, 0, "skip"), (1.8, 60, "skip"), (1, 15, "pass")]
)
def test_the_newest_readings_keep_the_range_of_the_others(factor, offset, verdict):
    layer = readings(16, 24)
    changed = layer.level.mask(layer.day == 23, (layer.level * factor + offset).round(2))
    report = after_history(layer.assign(level=changed))
    assert (report.verdict, "level has a new range" in report.why) == (verdict, verdict == "skip")


def test_a_number_that_always_leaves_its_range_may_do_so():
    def stamped(day):
        own = pd.concat([lots(0, 100), lots(day + 1, 40, 100 * (day + 1))], ignore_index=True)
        return own.assign(unix_time=own.price + 1.8e9 + 3600 * day)

    assert after_history(stamped(6), stamped).why == ""


def log(day):
    return events(4, day + 14)


def with_newest(layer, share):
    """The edition with only a share of its last day's rows."""
    newest = layer[layer.time == layer.time.max()]
    return layer.drop(newest.sample(frac=1 - share, random_state=0).index)


SPELLINGS = {
    "timestamp": lambda times: times,
    "US": lambda times: times.dt.strftime("%m/%d/%Y %I:%M %p"),
    "German": lambda times: times.dt.strftime("%d.%m.%Y"),
    "Unix seconds": lambda times: times.dt.as_unit("s").astype("int64"),
    "Unix milliseconds": lambda times: times.dt.as_unit("ms").astype("int64"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("edition", [log, week])
@pytest.mark.parametrize("share", [0.2, 0.85])
def test_the_newest_day_must_be_about_complete(edition, spelling, share):
    def spelt(layer):
        return layer.assign(time=SPELLINGS[spelling](layer.time))

    report = after_history(spelt(with_newest(edition(6), share)), lambda day: spelt(edition(day)))
    says = "the newest period has 30 rows, where 150 are usual"
    assert says in report.why if share < 0.5 else report.why == ""


def test_a_log_that_is_loaded_again_after_a_quiet_night_gains_few_rows():
    later = lots(99, 10, 9000).assign(time=log(5).time.max() + pd.Timedelta(hours=12))
    assert after_history(pd.concat([log(5), later], ignore_index=True), log).why == ""


@pytest.mark.parametrize(("row", "share", "held"), [(-1, 1, False), (0, 0.2, True)])
def test_a_mistyped_date_changes_no_verdict_on_the_newest_day(row, share, held):
    pin = log(6).pin.iloc[row]

    def mistyped(layer):
        return layer.assign(time=layer.time.mask(layer.pin == pin, pd.Timestamp("2027-03-01")))

    report = after_history(mistyped(with_newest(log(6), share)), lambda day: mistyped(log(day)))
    assert (report.verdict == "skip", "the newest period" in report.why) == (held, held)


def test_a_register_with_an_export_date_may_gain_few_rows():
    def register(day):
        own = log(day) if day < 6 else with_newest(log(day), 0.02)
        return own.assign(time=own.time.max())

    assert after_history(register(6), register).why == ""


def test_unrelated_events_with_rounded_coordinates_have_not_drifted():
    def rounded(seed):
        cells = np.random.default_rng(seed).normal(0, 40, (2000, 2)).round()
        return geopandas.GeoDataFrame(geometry=shapely.points(ORIGIN + cells * [14, 19]), crs=25832)

    reports = [against(rounded(seed), rounded(seed + 1)) for seed in range(0, 8, 2)]
    assert not any(report.check("extent").measurements[0].breached for report in reports)


def of_sizes(sizes, first=0):
    """A log with this many rows on each day, without the days before `first`."""
    days = (
        lots(day, size, 1000 * day).assign(time=pd.Timestamp(2026, 3, 1 + day))
        for day, size in [*enumerate(sizes)][first:]
    )
    return pd.concat(days, ignore_index=True)


def on_days(*editions, name="2026-04-{:02}", thresholds=(), **options):
    """The last edition's report. Only it has the `thresholds`."""
    for day, layer in enumerate(editions, 1):
        own = options | {"thresholds": dict(thresholds if layer is editions[-1] else ())}
        report = check(layer, ledger="runs.db", batch_id=name.format(day), load="snapshot", **own)
        assert layer is editions[-1] or report.why == ""
    return report


def young_log(*sizes):
    """Three days, the same again, and then more days of these sizes."""
    return [of_sizes([150, 150, 150, *more]) for more in ((), (), sizes)]


def test_a_young_log_may_grow_by_an_ordinary_day():
    assert on_days(*young_log(150)).why == ""


@pytest.mark.parametrize("sizes", [[400], [150] * 2], ids=["a flood", "more days than have passed"])
def test_other_growth_of_a_log_counts_in_full(sizes):
    assert on_days(*young_log(*sizes)).check("volume").verdict == "skip"


def test_growth_counts_in_full_without_dates_or_in_a_second_edition():
    editions = young_log(150)
    assert on_days(*editions, name="load {}", dataset="a").check("volume").verdict == "skip"
    assert on_days(*editions[1:], dataset="b").check("volume").verdict == "skip"


def test_an_export_that_is_appended_to_the_last_one_is_no_log():
    editions = [of_sizes([150] * days) for days in (1, 1, 2)]
    assert on_days(*editions).check("volume").verdict == "skip"


def test_a_log_of_readings_may_double_its_rows_at_each_station():
    editions = (readings(0, days).sort_values("time") for days in (3, *range(3, 10)))
    assert on_days(*editions).why == ""


def test_a_log_of_readings_must_not_have_a_station_twice():
    *earlier, last = [readings(0, 3), *(readings(0, days) for days in range(3, 7))]
    twice = pd.concat([last, last[last.station == "S7"]], ignore_index=True)
    assert "are copies of another" in on_days(*earlier, twice).why


def hourly_log(hours):
    return lots(0, 1500).assign(time=pd.date_range("2026-03-01", periods=1500, freq="10min"))[
        : 6 * hours
    ]


@pytest.mark.parametrize(("hours", "held"), [(1, True), (18, False)])
def test_a_daily_log_must_not_break_off_after_its_first_hour(hours, held):
    editions = [hourly_log(24 * days) for days in (3, *range(3, 10))]
    report = on_days(*editions, hourly_log(24 * 9 + hours))
    assert "the newest period has 6 rows" in report.why if held else report.why == ""


def test_an_hourly_log_may_pass_midnight():
    for hour in range(140, 150):
        name = f"{pd.Timestamp('2026-03-01') + pd.Timedelta(hours=hour):%Y-%m-%dT%H:%M}"
        assert check(hourly_log(hour), ledger="runs.db", batch_id=name, load="snapshot").why == ""


def storm_window():
    """Weeks, the last of which has just lost a busy day."""
    sizes = [150, 150, 800, *[150] * 7]
    return [of_sizes(sizes[: first + 7], first) for first in range(4)]


def test_a_window_may_shrink_when_a_busy_day_expires():
    assert on_days(*storm_window()).why == ""


@pytest.mark.parametrize("name", ["count_tolerance", "max_rows_lost_ratio"])
def test_a_users_limit_counts_expired_rows_too(name):
    assert on_days(*storm_window(), thresholds={name: 0.3}).verdict == "skip"


def test_a_window_must_not_get_shorter():
    weeks = [week(day) for day in range(6)]
    assert "are gone" in on_days(*weeks, events(18, 23)).why


def test_a_window_must_not_lose_scattered_rows_that_have_not_expired():
    thinned = week(6).sample(frac=0.8, random_state=0).sort_index()
    assert "are gone" in on_days(*map(week, range(6)), thinned).why


def test_a_message_gives_the_share_that_was_judged():
    after = of_sizes([150, 150, 150])
    after.loc[:59, "price"] *= 100
    assert "in 60 rows (20% of 300)" in against(of_sizes([150, 150]), after).why

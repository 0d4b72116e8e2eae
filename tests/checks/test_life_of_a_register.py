"""Rows age, and pass through the stages of a workflow. Time does not stop or run backwards."""

import numpy as np
import pandas as pd
import pytest
import shapely

from spatial_health import check
from tests.support import editions
from tests.support.editions import ROWS, edited, scattered


def register(**columns):
    return editions.points(0).assign(**columns)


def drawn(values, **more):
    return np.random.default_rng(1).choice(values, ROWS, **more)


def judged(layer, batch_id):
    return check(layer, ledger="runs.db", batch_id=batch_id, diagnose=False)


def after(before, now):
    judged(before, 0)
    return judged(now, 1)


OPENED = pd.Timestamp("2020-01-01") + pd.to_timedelta(drawn(2000), unit="D")


@pytest.mark.parametrize("seconds_apart", [0, 1])
def test_dates_that_all_become_the_time_of_the_load_are_held(seconds_apart):
    loaded = pd.Timestamp("2026-03-01") + pd.to_timedelta(np.arange(ROWS) * seconds_apart, unit="s")
    report = after(register(opened=OPENED), register(opened=loaded))
    assert "opened spanned many days, and is now within one day in 900 rows" in report.why


def test_a_third_of_the_rows_may_be_stamped_on_one_day():
    before = register(edited=OPENED)
    now = edited(before, scattered(300), "edited", pd.Timestamp("2026-03-01"))
    assert after(before, now).verdict == "pass"


@pytest.mark.parametrize(
    ("column", "then", "later", "earlier"),
    [("exported", "2026-03-05", "2026-03-06", "2026-03-01"), ("version", 7, 8, 6)],
)
def test_a_label_of_the_whole_edition_may_not_go_back(column, then, later, earlier):
    judged(register(**{column: then}), 0)
    assert f"{column} has gone back" in judged(register(**{column: earlier}), 1).why
    assert judged(register(**{column: later}), 2).verdict == "pass"


@pytest.mark.parametrize(("copied", "verdict"), [(4, "pass"), (3, "pass"), (2, "skip")])
def test_a_copy_of_an_old_edition_is_held_but_the_latest_may_be_undone(copied, verdict):
    layers = [register()]
    for day in range(1, 5):
        rows = scattered(25 * day)[-25:]
        layers.append(edited(layers[-1], rows, "price", layers[-1].price[rows] + drawn(9)[:25] + 1))
    for day, layer in enumerate(layers):
        assert judged(layer, day).verdict == "pass"
    report = judged(layers[copied], 5)
    assert report.verdict == verdict
    says = "a copy of the older batch 2, and undoes changes to 50 rows"
    assert (says in report.why) == (verdict == "skip")


@pytest.mark.parametrize(("usual", "verdict"), [([11, 22, 50], "skip"), ([0, 22, 50], "pass")])
def test_scattered_zeros_are_held_if_the_column_never_had_one(usual, verdict):
    before = register(kw=drawn(usual))
    assert after(before, edited(before, scattered(120), "kw", 0)).verdict == verdict


@pytest.mark.parametrize(("next_in_line", "verdict"), [(30, "pass"), (0, "skip")])
@pytest.mark.parametrize("fate", ["removed", "reset"])
def test_all_rows_of_a_status_may_move_on_if_others_follow(fate, next_in_line, verdict):
    rows = scattered(60 + next_in_line)
    before = edited(register(status="open"), rows[:60], "status", "done")
    now = edited(before, rows[60:], "status", "done")
    now = now.drop(rows[:60]) if fate == "removed" else edited(now, rows[:60], "status", "open")
    assert after(before, now).verdict == verdict


def test_two_labels_that_trade_places_are_no_workflow():
    before = register()
    assert "zone" in after(before, register(zone=before.zone.replace({"a": "b", "b": "a"}))).why


@pytest.mark.parametrize(
    ("values", "change", "verdict"),
    [
        (range(1, 90), lambda own: own + 1, "pass"),
        (range(1, 6), lambda own: own + 1, "skip"),
        ([0.49, 0.59, 0.79], lambda own: own.replace(0.59, 0.65), "pass"),
        ([49, 59, 79], lambda own: own.replace(59, 65), "skip"),
    ],
    ids=["ages", "codes off by one", "a tariff", "a code"],
)
def test_ages_and_tariffs_may_go_up_but_codes_may_not(values, change, verdict):
    before = register(number=drawn(values))
    assert after(before, register(number=change(before.number))).verdict == verdict


@pytest.mark.parametrize(("added", "verdict"), [(12, "warn"), (30, "skip")])
def test_a_few_added_rows_that_are_all_blank_warn(added, verdict):
    before = register()
    now = editions.with_new(before, added).reset_index(drop=True)
    now.loc[ROWS:, ["owner", "price", "zone"]] = None
    assert after(before, now).check("values").verdict == verdict


@pytest.mark.parametrize(("out", "verdict"), [(1, "warn"), (8, "skip")])
def test_one_station_of_many_may_be_out(out, verdict):
    def readings(day, stations=40):
        own = (
            editions.points(0).head(stations).assign(station=lambda own: "S" + own.pin.astype(str))
        )
        own = own.loc[own.index.repeat(24), ["station", "geometry"]].reset_index(drop=True)
        hours = pd.to_timedelta(own.index % 24 + 24 * day, unit="h")
        return own.assign(time=pd.Timestamp("2026-03-01") + hours)

    for day in range(9):
        assert judged(readings(day), day).verdict == "pass"
    assert judged(readings(9, 40 - out), 9).check("values").verdict == verdict


@pytest.mark.parametrize(
    ("address", "verdict"), [("Mill Road 4", "pass"), ("Long Lane 4", "skip"), (None, "skip")]
)
def test_a_few_rows_may_cross_the_town_if_they_have_a_new_street(address, verdict):
    before = register(address=[f"Long Lane {n % 50}" for n in range(ROWS)])
    rows = np.array([5, 45, 70, 100])
    now = editions.moved(edited(before, rows, "address", address), rows, (2450, 50))
    assert after(before, now).verdict == verdict


def test_unix_times_may_move_on():
    seconds = 1_780_000_000 - drawn(300)
    later = 1_780_010_800 - np.random.default_rng(2).choice(300, ROWS)
    assert after(register(reported=seconds), register(reported=later)).why == ""


@pytest.mark.parametrize(("speeds", "verdict"), [([25], "pass"), ([25, 40], "skip")])
def test_one_value_that_changes_in_one_street_shows_no_factor(speeds, verdict):
    before = register(street=np.arange(ROWS) // 30, speed=drawn(speeds) * 1.0)
    before.loc[600:, "speed"] = 60
    now = edited(before, np.arange(30), "speed", before.speed[:30] * 0.5)
    assert after(before, now).verdict == verdict


@pytest.mark.parametrize(("gone", "verdict"), [(range(24), "pass"), (range(876, 900), "skip")])
def test_the_oldest_rows_of_a_long_window_may_go_but_not_the_newest(gone, verdict):
    before = register().iloc[scattered(ROWS)].reset_index(drop=True)
    assert after(before, editions.with_new(before.drop(gone), 22)).verdict == verdict


def test_rows_that_reach_their_last_status_do_not_add_up_to_damage():
    layer = register(status=np.where(np.arange(ROWS) < 700, "done", drawn(["new", "open"])))
    for week in range(12):
        layer = edited(layer, 700 + np.arange(15 * week), "status", "done")
        assert judged(layer, week).why == ""


@pytest.mark.parametrize(("was_filled", "verdict"), [(True, "skip"), (False, "pass")])
def test_added_rows_must_have_a_column_that_added_rows_always_had(was_filled, verdict):
    layer = register()
    for week in range(8):
        layer = editions.with_new(layer.fillna({"zone": "a"}), 25, week, 10_000 * (week + 1))
        if week == 7 or not was_filled:
            layer.loc[len(layer) - 25 :, "zone"] = None
        report = judged(layer, week)
        assert week == 7 or report.why == ""
    assert report.verdict == verdict


def test_a_live_snapshots_new_rows_are_not_paired_with_expired_ones():
    before = register().head(100)
    arrivals = editions.moved(before.tail(60), np.arange(60), (30, 0))
    arrivals = arrivals.assign(pin=arrivals.pin + 5000, owner="new " + arrivals.owner)
    changes = after(before, pd.concat([before.head(40), arrivals])).changes
    assert (changes.added, changes.removed, changes.moved) == (60, 60, 0)


def test_two_releases_teach_that_some_rows_drift_but_not_that_all_do():
    layer, verdicts = register(), []
    judged(layer, 0)
    for day in range(1, 5):
        layer = editions.moved(layer, scattered(90 if day < 4 else ROWS), (12, 0))
        verdicts.append(judged(layer, day).verdict)
        if day < 3:
            editions.release(day)
            judged(layer, day)
    assert verdicts == ["skip", "skip", "pass", "skip"]


def test_a_partition_that_has_only_its_new_rows_left_is_no_workflow():
    before = edited(register(source="survey"), scattered(40), "source", "import")
    now = editions.with_new(before.drop(scattered(40)), 15).fillna({"source": "import"})
    assert "are gone: nearly all with the same source" in after(before, now).why


def test_two_releases_teach_that_editions_come_in_a_cycle():
    layers = [edited(register(), scattered(90)[n::3], "owner", "the city") for n in range(3)]
    layers, held = [own.assign(owner=own.owner + own.pin.astype(str)) for own in layers], []
    for day in range(9):
        if judged(layers[day % 3], day).verdict == "skip":
            held.append(day)
            editions.release(day)
            judged(layers[day % 3], day)
    assert held == [3, 4]


def at_one_path(layer):
    layer.to_parquet("latest.parquet")
    return check("latest.parquet", ledger="runs.db", diagnose=False)


def test_a_stale_copy_is_held_without_batch_ids():
    layers = [editions.with_new(register(), 25 * day) for day in range(4)]
    assert [at_one_path(layer).why for layer in layers] == [""] * 4
    assert "is a copy of the older batch" in at_one_path(layers[1]).why


def test_a_feed_without_batch_ids_is_compared_with_all_its_recent_batches():
    days = [editions.day(number) for number in range(1, 9)]
    assert [at_one_path(layer).why for layer in days[:7]] == [""] * 7
    half = len(days[7]) // 2
    assert "already" in at_one_path(pd.concat([days[5][:half], days[7][half:]])).why


def test_codes_that_gain_leading_zeros_are_not_said_to_lose_them():
    codes = pd.Series(drawn(900) + 1).astype(str) + "a"
    report = after(register(code=codes), register(code=codes.str.zfill(6)))
    assert "code has gained a prefix or suffix in 900 rows" in report.why


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ([90, 84, 95, 88, 92, 85, 88, 10], "skip"),
        ([800, 790, 810, 805, 795, 800, 802, 240], "skip"),
        ([800, 790, 810, 805, 795, 800, 802, 480], "pass"),
        ([400, 460, 220, 450, 210, 480, 500, 170], "pass"),
    ],
)
def test_a_live_snapshot_may_not_collapse_unless_its_count_is_erratic(counts, verdict):
    layer = register()[:0]
    for day, rows in enumerate(counts):
        places = editions.ORIGIN + np.random.default_rng(day).uniform(0, 3000, (rows, 2))
        arrivals = editions.layer_of(shapely.points(places), 1000 * day)
        layer = pd.concat([layer.sample(frac=0.4, random_state=day)[: rows // 2], arrivals])[:rows]
        options = {"ledger": "runs.db", "batch_id": day, "load": "snapshot", "diagnose": False}
        report = check(layer, **options)
        if day < len(counts) - 1 and report.verdict != "pass":
            editions.release(day)
            check(layer, **options)
    assert report.verdict == verdict, report.why
    assert ("times fewer rows" in report.why) == (verdict == "skip")


@pytest.mark.parametrize("spelling", ["%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%Y-%m-%d %-H:%M"])
@pytest.mark.parametrize(("unit", "verdict"), [("min", "pass"), ("D", "skip")])
def test_a_feed_may_not_lose_its_time_of_day_however_it_is_spelt(spelling, unit, verdict):
    for day in range(7):
        layer = editions.day(day)
        days = np.random.default_rng(day).uniform(0, 3, len(layer)) + 3 * day
        times = pd.Timestamp("2026-03-13") + pd.to_timedelta(days, unit="D")
        layer["seen"] = times.floor(unit if day == 6 else "min").strftime(spelling)
        report = check(layer, ledger="runs.db", batch_id=day, load="incremental", diagnose=False)
    assert (report.verdict, "seen" in report.why) == (verdict, verdict == "skip")

"""A dataset that has a history is compared with it, or held. Nothing but a release ends that."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from threading import Barrier

import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from spatial_health import ConfigError, check
from spatial_health.editions import measure
from spatial_health.ledger.entry import Entry
from tests.support import editions
from tests.support.lots import load, lots, save, shifted, wrecked
from tests.support.rasters import HILLS, write_raster

GOOD, DEAR = lots(), lots().assign(price=lambda own: own.price * 100)
WHY = "--reason", "it was wrong"


def judged(layer, batch_id, name="lots.parquet", **options):
    own = {"dataset": "lots", "ledger": "runs.db", "diagnose": False}
    return check(save(layer, name), batch_id=batch_id, **own | options)


def decide(cli, command, batch_id):
    assert cli(command, "--batch-id", batch_id, "--ledger", "runs.db", "--reason", "r").code == 0


@pytest.mark.parametrize("name", ["lots.parquet", "lots_v2.parquet", "export.gpkg"])
@pytest.mark.parametrize("batches", [1, 3])
@pytest.mark.parametrize("kind", [None, "snapshot"])
def test_other_data_under_the_last_batch_id_is_compared_and_is_no_baseline(name, batches, kind):
    for batch_id in range(1, batches + 1):
        judged(GOOD, batch_id, load=kind)
    assert "moved 50,0" in judged(wrecked(GOOD), batches, name, load=kind).why
    assert judged(GOOD[1:], batches + 1, load=kind).changes.removed == 1


def test_a_good_edition_under_another_name_passes_as_compared():
    judged(GOOD, 1)
    report = judged(GOOD[1:], 1, "export.parquet")
    assert (report.verdict, report.first_load, report.changes.removed) == ("pass", False, 1)


def test_the_parts_of_a_first_batch_are_first_loads_and_a_later_part_is_asked_about_once(cli):
    parts = {name: shifted(lots(n, first=1000 * n), 9000 * n) for n, name in enumerate("abc")}

    def batch(number, names):
        return [judged(parts[name], number, f"{name}.parquet") for name in names]

    assert [report.first_load for report in batch(1, "ab")] == [True, True]
    assert [report.why[:30] for report in batch(2, "abc")] == [
        "",
        "",
        "change: no accepted file of th",
    ]
    decide(cli, "release", 2)
    assert [report.why for report in batch(2, "c") + batch(3, "abc")] == [""] * 4


def test_the_files_of_a_feed_are_compared_whatever_their_names():
    for number in range(4):
        for part in range(2):
            rows = lots(10 * number + part, first=1000 * (2 * number + part))
            assert judged(rows, number, f"{number}{part}.parquet", load="incremental").why == ""
    assert "where 120 are usual" in judged(lots(99, 5), 9, "new.parquet", load="incremental").why


@pytest.mark.parametrize(
    "names",
    [
        ("lots_14.03.2026", "lots_15.03.2026"),
        ("lots_03-14-2026", "lots_03-15-2026"),
        ("lots_03-04-2026", "lots_03-05-2026"),
        ("lots_2026-03-14_02", "lots_2026-03-15_03"),
        ("lots", "lots (1)"),
        ("lots", "lots - Copy"),
        ("lots_v1", "lots_v2"),
    ],
)
def test_without_a_dataset_a_date_or_a_copy_starts_no_new_one(names):
    first, second = (
        judged(layer, None, f"{name}.parquet", dataset=None)
        for layer, name in zip((GOOD, wrecked(GOOD)), names, strict=True)
    )
    assert (second.dataset, second.verdict) == (first.dataset, "skip")


@pytest.mark.parametrize("name", ["lots_final", "Copy of lots", "lots_202604"])
def test_a_new_name_that_has_the_rows_of_a_known_dataset_is_asked_about(cli, name):
    judged(GOOD, None, dataset=None)
    assert "has rows of dataset lots" in judged(wrecked(GOOD), 2, f"{name}.gpkg", dataset=None).why
    assert judged(lots(1, first=1000), None, "lots_north.gpkg", dataset=None).first_load
    decide(cli, "release", 2)
    assert judged(wrecked(GOOD), 2, f"{name}.gpkg", dataset=None).verdict == "pass"


def test_held_data_does_not_start_a_dataset_under_the_name_of_its_layer():
    for day, layer in enumerate([GOOD, wrecked(GOOD)], 1):
        for name in ("parcels", "sheds"):
            layer.to_file(path := f"c_2026-03-0{day}.gpkg", layer=name)
        check(path, ledger="runs.db")
    assert "is quarantined in dataset c" in check(path, layer="parcels", ledger="runs.db").why


def test_a_version_in_the_first_batch_is_compared_though_it_shares_no_rows():
    judged(GOOD, 1, load="snapshot")
    assert (
        judged(wrecked(lots(1, first=1000)), 1, "lots_v2.parquet", load="snapshot").verdict
        == "skip"
    )


def test_the_tiles_of_a_first_batch_are_no_editions_of_each_other():
    for batch_id, number in product((1, 2), range(3)):
        tile = write_raster(f"{'abc'[number]}.tif", HILLS + number, 500_000 + 640 * number)
        assert check(tile, ledger="runs.db", dataset="dem", batch_id=batch_id).why == ""


@pytest.mark.parametrize("command", [["--reset", *WHY], ["--forget", "1", *WHY]])
def test_what_was_forgotten_does_not_pass_again_as_a_first_load(cli, command):
    assert [judged(GOOD, 1).verdict for _ in range(2)] == ["pass", "pass"]
    assert cli("baseline", "--dataset", "lots", "--ledger", "runs.db", *command).code == 0
    assert "none is left in its baseline" in judged(GOOD, 1).why


def test_a_first_batch_that_a_new_rule_holds_is_still_what_its_correction_is_compared_with():
    judged(GOOD, 1)
    rule = {"expect": {"allowed": {"zone": ["a", "b"]}}}
    assert judged(GOOD, 1, **rule).verdict == "skip"
    assert "moved 50,0" in judged(wrecked(GOOD), 1, **rule).why


def test_an_ambiguous_date_is_asked_about_until_another_shows_the_order():
    assert any("day or the month" in said for said in judged(GOOD, "03-04-2026").warnings)
    judged(GOOD[1:], "04-14-2026")
    backfill = judged(GOOD, "03-05-2026")
    assert (backfill.reference, backfill.warnings) == ("the baseline (batch 03-04-2026)", [])


def test_a_first_load_says_so_in_its_first_line(cli):
    lines = [
        cli("check", save(GOOD, f"lots_2026-03-0{day}.parquet"), "--ledger", "runs.db").out
        for day in (1, 2)
    ]
    assert ["nothing was compared" in out.splitlines()[0] for out in lines] == [True, False]


def test_a_backtest_takes_dates_as_people_write_them_and_must_compare_something(cli):
    Path("past").mkdir()
    save(GOOD, "past/lots_03-31-2026.parquet")
    alone = cli("backtest", "past", "--record", "--ledger", "runs.db")
    assert (alone.code, "nothing was compared" in alone.err) == (2, True)
    assert not Path("runs.db").exists()
    save(wrecked(GOOD), "past/lots_04-01-2026.parquet")
    found = cli("backtest", "past", "--format", "json").json["editions"]
    assert [(own["features"], own["verdict"]) for own in found] == [(120, "pass"), (20, "skip")]


def test_the_config_takes_its_ledger_from_a_variable_that_must_be_set(cli, monkeypatch):
    save(GOOD, "lots.parquet")
    config = '[datasets.lots]\npath = "lots.parquet"\nledger = "${GIS_LEDGER}"\n'
    Path("spatial-health.toml").write_text(config)
    unset = cli("check")
    assert (unset.code, "GIS_LEDGER, which is not set" in unset.err) == (2, True)
    monkeypatch.setenv("GIS_LEDGER", "shared.db")
    assert (cli("check").code, Path("shared.db").exists()) == (0, True)


@pytest.mark.parametrize("ledger", ["${L}", "$L", "%L%", "{{ var.value.l }}", "sqlite:///$L/a.db"])
def test_a_variable_that_nothing_filled_in_is_no_file_name(ledger):
    with pytest.raises(ConfigError, match="nothing has filled in"):
        judged(GOOD, 1, ledger=ledger)
    assert [path.name for path in Path().iterdir()] == ["lots.parquet"]


def test_samples_that_cannot_be_matched_hold_the_batch(cli, monkeypatch):
    monkeypatch.setattr(measure, "MOST_ROWS", 400)
    layer = editions.points(0)
    judged(layer, 1, id_column="pin")
    assert "cannot be compared row by row" in judged(layer[18:], 2).why
    decide(cli, "release", 2)
    assert [judged(layer[18:], batch_id).why for batch_id in (2, 3)] == ["", ""]


def test_a_layer_that_is_filled_again_is_compared_with_its_last_rows():
    def delivered(batch_id, sheds):
        save(GOOD, "county.gpkg")
        sheds.drop(columns="pin").to_file("county.gpkg", layer="sheds")
        options = {"thresholds": {"min_features": 0}, "on_breach": {"volume": "warn"}}
        return check("county.gpkg", ledger="runs.db", batch_id=batch_id, **options).why

    assert [delivered(n, own) for n, own in enumerate([GOOD[:0], GOOD, GOOD[:0]])] == [""] * 3
    assert "sheds: the features moved 50,0" in delivered(4, wrecked(GOOD))


def test_an_emptied_reference_leaves_the_baseline_to_compare_with():
    assert judged(GOOD, 1, reference=save(GOOD[:0], "published.gpkg")).first_load
    assert "moved 50,0" in judged(wrecked(GOOD), 2, reference="published.gpkg").why


@pytest.mark.parametrize(
    "command",
    [
        ["--reset", *WHY],
        ["--forget", "1", *WHY],
        ["--from-reference", "--reference", "lots.parquet"],
    ],
)
def test_no_change_of_the_baseline_ends_a_hold(cli, command):
    judged(GOOD, 1)
    judged(wrecked(GOOD), 2)
    assert cli("baseline", "--dataset", "lots", "--ledger", "runs.db", *command).code == 0
    assert "held earlier" in judged(wrecked(GOOD), 2).why
    assert judged(wrecked(GOOD, -50_000), 3).verdict == "skip"
    decide(cli, "release", 2)
    assert judged(wrecked(GOOD), 2).verdict == "pass"


def test_a_night_that_has_no_batch_id_is_forgotten_alone(cli):
    run_ids = [judged(GOOD[night:], None).run_id for night in range(3)]
    forget = "baseline", "--ledger", "runs.db", "--forget", "lots.parquet", *WHY
    refused = cli(*forget)
    assert (refused.code, "3, 2, 1" in refused.err) == (2, True)
    assert cli(*forget, "--run", run_ids[-1]).code == 0
    assert judged(GOOD[1:], "next").changes.unchanged == len(GOOD) - 1


@pytest.mark.parametrize("decision", [None, "reject"])
@pytest.mark.parametrize("form", ["csv", "gpkg", "shp", "geojson", "table"])
def test_a_hold_follows_its_data_into_another_format(cli, db, form, decision):
    judged(GOOD, 1)
    assert judged(DEAR, 2).check("values").holds
    if decision:
        decide(cli, decision, 2)

    def again(layer):
        options = {"dataset": "lots", "ledger": "runs.db", "ignore_columns": ["price"]}
        if form == "table":
            return db.check(table=load(db, "t", layer, ", ogc_fid serial"), **options)
        return judged(layer, 3, f"lots.{form}", **options)

    assert "earlier" in again(DEAR).check("values").message
    assert again(GOOD).why == ""


def test_a_held_delivery_does_not_pass_as_its_one_spatial_layer(cli):
    for name, owners in (("published.gpkg", 120), ("county.gpkg", 20)):
        save(GOOD, name)
        pyogrio.write_dataframe(pd.DataFrame(GOOD[["pin"]][:owners]), name, layer="owners")
    command = "check", "county.gpkg", "--reference", "published.gpkg", "--ledger", "runs.db"
    assert cli(*command).code == 99
    outcome = cli(*command, "--clean-rows", "clean.gpkg", "--reference-layer", "published")
    assert (outcome.code, Path("clean.gpkg").exists()) == (99, False)


def test_a_rejection_for_values_does_not_hold_other_values_on_the_same_geometries(cli):
    judged(GOOD, 1)
    judged(DEAR, 2)
    decide(cli, "reject", 2)
    rule = {"expect": {"not_null": ["zone"]}}
    assert judged(GOOD.assign(price=GOOD.price + (GOOD.index == 3)), 3, **rule).why == ""
    assert judged(DEAR, 4, **rule).rejection


def test_one_release_ends_the_hold_that_followed_the_geometries(cli):
    judged(GOOD, 1)
    judged(shifted(GOOD, 9), 2)

    def night(number):
        layer = shifted(GOOD, 9).assign(price=GOOD.price + (GOOD.index == number))
        return judged(layer, number, thresholds={"max_drift_meters": 10})

    assert "held earlier" in night(3).why
    decide(cli, "release", 3)
    assert [night(3).why, night(4).why] == ["", ""]


@pytest.mark.parametrize(
    ("before", "both", "kind"),
    [([lots(1, first=1000)], [GOOD, GOOD], "incremental"), ([], [GOOD, wrecked(GOOD)], "snapshot")],
    ids=["a feed's batch twice", "two first loads"],
)
def test_of_two_runs_at_once_the_later_is_compared_with_the_earlier(
    gate, monkeypatch, before, both, kind
):
    def run(batch_id, layer):
        return check(layer, ledger=gate.url, batch_id=batch_id, load=kind, diagnose=False).verdict

    for layer in before:
        run("before", layer)
    gate.execute("SELECT 1")
    judged_both, record, waited = Barrier(2, timeout=60), Entry.record, []

    def record_together(entry, *arguments):
        if not any(entry is own for own in waited):
            waited.append(entry)
            judged_both.wait()
        return record(entry, *arguments)

    monkeypatch.setattr(Entry, "record", record_together)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(run, "ab", both)) == ["pass", "skip"]


def swapped(layer):
    return layer.set_geometry(
        shapely.transform(layer.geometry, lambda xy: xy[:, ::-1]), crs=layer.crs
    )


@pytest.mark.parametrize("key", ["pin", None])
def test_a_load_date_does_not_make_a_snapshot_a_feed(key):
    points = GOOD.set_geometry(GOOD.centroid).to_crs(4326)
    reports = [
        judged(layer.assign(loaded=f"2026-03-0{day}"), day, id_column=key)
        for day, layer in enumerate([points, swapped(points), points], 1)
    ]
    assert [(own.load, own.verdict) for own in reports[1:]] == [
        ("snapshot", "skip"),
        ("snapshot", "pass"),
    ]


def events(day, rows=70):
    """At the centres of towns, a few of which have many."""
    chance = np.random.default_rng(day)
    towns = (chance.random(rows) ** 2 * len(GOOD)).astype(int)
    own = lots(day, rows, first=1000 * day).assign(town=[f"town {n}" for n in towns])
    return own.set_geometry(GOOD.centroid.iloc[towns].to_numpy(), crs=GOOD.crs)


@pytest.mark.parametrize("batches", [1, 2])
def test_a_young_feeds_batch_of_one_row_is_held(batches):
    for day in range(1, batches + 1):
        judged(events(day), day)
    assert "1 row" in judged(events(6, 1), 6).why


def test_events_at_town_centres_are_a_feed_and_stay_one():
    reports = [judged(events(day), day) for day in range(1, 6)]
    assert {(own.load, own.check("change").verdict) for own in reports[1:]} == {
        ("incremental", "pass")
    }
    assert "1 row, where 70 are usual" in judged(events(6, 1), 6).why
    assert judged(events(5), 7).load == "incremental"


@pytest.mark.parametrize("answer", ["incremental", "a release"])
def test_where_it_is_unclear_the_batch_is_held_with_the_question_once(cli, answer):
    def window(day):
        """A third of its rows were in the batch before."""
        return pd.concat([lots(n, 40, first=100 * n) for n in range(2 * day, 2 * day + 3)])

    judged(window(1), 1)
    assert "a full snapshot, or a part of a feed?" in judged(window(2), 2).why
    if answer == "a release":
        decide(cli, "release", 2)
    kind = answer if answer == "incremental" else None
    assert judged(window(2), 2, load=kind).verdict == "pass"
    assert "a full snapshot, or" not in judged(window(3), 3).why


def test_a_limit_for_snapshots_is_not_switched_off_by_taking_the_batch_for_a_feed():
    judged(GOOD, 1)
    other = lots(1, first=1000)
    assert "max_removed_ratio is set" in judged(other, 2, thresholds={"max_removed_ratio": 0.1}).why


@pytest.mark.parametrize("kind", ["incremental", None])
def test_a_feeds_second_batch_is_held_if_all_of_it_lies_far_off(kind):
    judged(GOOD, 1, load=kind)
    assert "120 rows lie apart" in judged(shifted(lots(1, first=1000), 50_000), 2, load=kind).why
    assert judged(shifted(lots(2, first=2000), 1000), 3, load=kind).why == ""

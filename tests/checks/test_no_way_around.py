"""Faults that another CRS, format, default or rule must not hide."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import shapely

from spatial_health import check
from tests.support import editions
from tests.support.lots import load, lots, save, shifted

LAYER = lots()


@pytest.mark.parametrize("kind", ["parquet", "table"])
@pytest.mark.parametrize("earlier", ["reference", "ledger"])
@pytest.mark.parametrize(("east", "unchanged"), [(0, 120), (30, 0), (2000, 0)])
def test_large_polygons_in_another_crs_are_unchanged_only_if_they_stayed(
    shared_db, kind, earlier, east, unchanged
):
    def enlarged(xy):
        return (xy - [501_500, 5_701_500]) * 150 + [500_000, 5_700_000]

    shapes = shapely.transform(np.asarray(LAYER.geometry), enlarged)
    regions = LAYER.set_geometry([shapely.affinity.scale(own, 9, 9) for own in shapes], crs=25832)
    options = {"reference": save(regions, "earlier.parquet"), "diagnose": False}
    if earlier == "ledger":
        options = {"ledger": "runs.db", "dataset": "regions", "diagnose": False}
        check("earlier.parquet", **options)
    batch = shifted(regions, east).to_crs(4326)
    if kind == "table":
        report = shared_db.check(table=load(shared_db, "regions", batch), **options)
    else:
        report = check(save(batch, "batch.parquet"), **options)
    assert (report.changes.unchanged, report.check("extent").holds) == (unchanged, bool(east))


def test_diff_sees_a_move_in_another_crs(cli):
    save(shifted(LAYER, 1).to_crs(4326), "new.parquet")
    assert "120 moved" in cli("diff", save(LAYER, "old.parquet"), "new.parquet").out


@pytest.mark.parametrize("damaged", [LAYER.drop(columns="zone"), LAYER.assign(zone=None)])
@pytest.mark.parametrize(
    ("batch", "reference"),
    [("table", "table"), ("table", "gpkg"), ("csv", "table"), ("gpkg", "parquet")],
)
def test_a_column_that_is_gone_or_null_is_held_against_any_reference(
    shared_db, damaged, batch, reference
):
    def stored(layer, kind, name, options):
        if kind == "table":
            return {
                options[0]: load(shared_db, name, layer, f", {name}_at timestamptz DEFAULT now()")
            }
        return {options[1]: save(layer, f"{name}.{kind}")}

    options = stored(damaged, batch, "staging", ("table", "path"))
    options |= stored(LAYER, reference, "published", ("reference_table", "reference"))
    held = shared_db.check(**options).check("attributes")
    assert (held.verdict, held.message.count("column"), "'zone'" in held.message) == (
        "skip",
        1,
        True,
    )
    allowed = shared_db.check(**options, ignore_columns=["zone"])
    assert (allowed.why, allowed.warnings) == ("", [])


def test_ignore_columns_does_not_let_a_datasets_own_column_go():
    options = {"ledger": "runs.db", "ignore_columns": ["zone"]}
    check(LAYER, **options)
    assert "'zone' is gone" in check(LAYER.drop(columns="zone"), **options).why


@pytest.mark.parametrize("suffix", ["shp", "geojson", "gpkg", "csv", "gml"])
@pytest.mark.parametrize("first", ["export", "table"])
def test_a_table_equals_its_export_whatever_ids_and_names_gdal_gave_it(db, suffix, first):
    chance = np.random.default_rng(0)
    long_names = {f"population_{year}": chance.integers(1, 9**year, 120) for year in (5, 3, 4)}
    load(
        db,
        "lots",
        LAYER.assign(**long_names, **{"owner name": LAYER.pin + "x"}),
        ", ogc_fid serial PRIMARY KEY",
    )
    how = {"csv": ["-lco", "GEOMETRY=AS_WKT"], "geojson": ["-preserve_fid"]}.get(suffix, [])
    subprocess.run(["ogr2ogr", f"lots.{suffix}", f"PG:{db.dsn}", "lots", *how], check=True)
    sources = [{"path": f"lots.{suffix}"}, {"table": "lots"}]
    for source in sources if first == "export" else sources[::-1]:
        report = db.check(**source, ledger="runs.db", dataset="lots", assume_srid=25832)
    assert (report.why, report.changes.unchanged) == ("", 120)


DEFAULTS = ", seen timestamptz DEFAULT now(), lot serial"
FILLED = LAYER.assign(
    seen=pd.date_range("2020-01-01", periods=120, freq="5D", tz="UTC"), lot=np.arange(120) * 3 + 900
)


@pytest.mark.parametrize(
    ("damaged", "why"),
    [
        (FILLED, ""),
        (FILLED.assign(lot=FILLED.lot * 100), "lot is 100 times what it was"),
        (FILLED.assign(seen=np.roll(FILLED.seen, 1)), "values: seen"),
        (FILLED.drop(columns="seen"), "'seen' was loaded, and now has only the table's default"),
    ],
    ids=["as it was", "a number", "a time", "no longer loaded"],
)
def test_a_column_with_a_default_is_compared_where_the_loader_fills_it(db, damaged, why):
    for layer in (FILLED, damaged):
        report = db.check(table=load(db, "t", layer, DEFAULTS), ledger="runs.db")
    assert (why in report.why, bool(report.why)) == (True, bool(why)), report.why


def test_what_the_table_fills_in_itself_is_no_change(db):
    for layer in (LAYER, LAYER[::-1]):
        table = load(db, "t", layer, DEFAULTS + ", guid uuid DEFAULT gen_random_uuid()")
        report = db.check(table=table, ledger="runs.db", batch_id=len(str(layer)), whole_table=True)
    again = db.check(table=table, ledger="runs.db")
    assert (report.why, again.changes.unchanged, again.warnings) == ("", 120, [])


@pytest.mark.parametrize("share", [0.01, 0.04, 0.1, 1])
@pytest.mark.parametrize("limit", ["max_region_moved_ratio", "max_moved_ratio"])
@pytest.mark.parametrize(
    "other", [{"on_breach": {"extent": "warn"}}, {"thresholds": {"max_drift_meters": 1000}}]
)
def test_a_limit_that_is_set_holds_whatever_another_rule_does(share, limit, other):
    layer = editions.points(0)
    apart = layer.distance(layer.geometry[465]).to_numpy()
    batch = editions.moved(layer, np.argsort(apart)[: round(share * len(layer))], [45, 0])
    thresholds = other.get("thresholds", {}) | {limit: 0.005}
    options = other | {"thresholds": thresholds, "id_column": "pin", "diagnose": False}
    report = check(batch, reference=save(layer, "reference.parquet"), **options)
    assert (report.check("change").holds, f"set by {limit}" in report.why) == (True, True)


@pytest.mark.parametrize(
    ("limit", "second"),
    [
        ({"max_silent_ratio": 0.2}, lots(1, 240, 1000).cx[:501_500, :]),
        ({"max_count_factor": 1.5}, lots(1, 60, 1000)),
    ],
)
def test_a_feeds_limit_applies_from_the_second_batch_and_says_so_before(limit, second):
    options = {"ledger": "runs.db", "load": "incremental", "thresholds": limit}
    assert f"nothing to measure for it: {min(limit)}" in str(check(LAYER, **options).warnings)
    assert f"set by {min(limit)}" in check(second, **options).why


def test_a_limit_that_does_not_apply_is_named():
    limits = {"max_silent_ratio": 0.1, "count_tolerance": 0.1, "max_values_lost_ratio": 0.1}
    report = check(LAYER, reference=save(LAYER, "reference.parquet"), thresholds=limits)
    assert [said.rpartition(": ")[2] for said in report.warnings] == ["max_silent_ratio"]


def test_a_reference_without_coordinates_holds_the_batch():
    reference = save(LAYER.set_geometry([None] * 120, crs=25832), "reference.gpkg")
    assert "the reference has no coordinates" in check(LAYER, reference=reference).why

"""The contract on columns, a new column, a frozen source, and a table without geometry."""

from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd
import pyogrio
import pytest

from spatial_health import ConfigError, check, verify
from tests.support.lots import load, lots, save


@pytest.fixture(params=["table", ".parquet", ".csv", ".gpkg"])
def judged(request, shared_db):
    def judge(layer, **options):
        if request.param == "table":
            return shared_db.check(table=load(shared_db, "contract", layer), **options)
        return check(save(layer, f"lots{request.param}"), **options)

    judge.is_typed = request.param != ".csv"
    return judge


def edited(**ago):
    times = pd.Series(datetime.now(UTC) - timedelta(days=400), index=lots().index)
    times[7] = datetime.now(UTC) - timedelta(**ago)
    return lots().assign(edited=times.dt.floor("s"))


def test_the_newest_time_must_be_recent(judged):
    fresh = {"expect": {"fresh": {"edited": "5h"}}}
    assert judged(edited(hours=4), **fresh).why == ""
    for stale in (edited(hours=6), edited(days=-9000), lots().assign(edited="yesterday")):
        assert (
            "edited is stale: no row has a time within the last 5 hours"
            in judged(stale, **fresh).why
        )


def test_a_time_as_text_counts_with_its_zone_and_a_date_to_its_end(judged):
    def verdict(text, age):
        return judged(lots().assign(edited=text), expect={"fresh": {"edited": age}}).verdict

    now = datetime.now(UTC)
    assert verdict(f"{now - timedelta(hours=9):%Y-%m-%dT%H:%M:%S}-08:00", "2h") == "pass"
    assert verdict(f"{now:%Y-%m-%dT%H:%M:%S}+08:00", "2h") == "skip"
    assert verdict(str(now.date() - timedelta(days=1)), "25h") == "pass"


def test_only_a_backfill_is_as_fresh_as_it_was_on_its_day():
    def is_stale(batch_age, days):
        day = date.today() - timedelta(days=batch_age)  # noqa: DTZ011
        options = {"ledger": "runs.db", "load": "snapshot", "expect": {"fresh": {"edited": "2d"}}}
        return "stale" in check(save(edited(days=days), "a.parquet"), batch_id=day, **options).why

    assert (is_stale(40, days=40), is_stale(0, days=1)) == (True, False)
    assert (is_stale(30, days=31), is_stale(20, days=24)) == (False, True)


def test_an_impossible_date_is_no_time(judged):
    good = ["2024-02-29", "2000/02/29 7:05", "2026-12-31T23:59:59.5+01:00", "2026-04-30 00:00:00Z"]
    bad = ["2026-02-29", "1900-02-29", "2026-04-31", "2026-01-01T25:00", "2026-01-01 10:61"]
    layer = lots(rows=9).assign(seen=good + bad)
    found = judged(layer, expect={"types": {"seen": "time"}}).check("attributes")
    assert found.counts == {"seen is not a time": len(bad)}


def test_stale_rows_do_not_go_on_as_clean_rows():
    path = save(edited(days=9), "a.parquet")
    report = check(path, expect={"fresh": {"edited": "2d"}}, clean_rows="clean.parquet")
    assert (report.verdict, Path("clean.parquet").exists()) == ("skip", False)


def test_the_types_of_columns(judged):
    layer = edited(days=1).assign(code=range(120), paved="true")
    types = {"pin": "text", "price": "number", "edited": "time", "paved": "boolean"}
    assert judged(layer, expect={"types": types}).why == ""
    spoilt = layer.assign(price=layer.price.astype(str).mask(layer.index == 3, "n/a"), paved="ja")
    counts = judged(spoilt, expect={"types": types | {"zone": "time"}}).check("attributes").counts
    assert counts == {
        "price is not a number": 1,
        "paved is not a boolean": 120,
        "zone is not a time": 120,
    }
    why = judged(layer, expect={"types": {"code": "text"}}).why
    assert ("column 'code' has the type number, and should be text" in why) == judged.is_typed


def test_no_other_columns(judged):
    expect = {"columns": ["pin", "price", "ZONE"], "no_other_columns": True}
    assert judged(lots(), expect=expect).why == ""
    assert (
        "does not list 'owner_phone'" in judged(lots().assign(owner_phone="1"), expect=expect).why
    )


@pytest.mark.parametrize(
    ("expect", "problem"),
    [
        ({"types": {"pin": "varchar"}}, "expect.types.pin is one of text, number, boolean, time"),
        ({"fresh": {"pin": "soon"}}, "expect.fresh.pin is a number with a unit"),
        ({"fresh": {"pinn": "2d"}}, "did you mean 'pin'"),
        ({"no_other_columns": True}, "needs expect.columns"),
    ],
)
def test_a_mistake_in_the_contract_is_named(expect, problem):
    with pytest.raises(ConfigError, match=problem):
        check(save(lots(), "a.parquet"), expect=expect)


def test_a_new_column_warns_by_name_once(judged):
    def warnings(layer):
        report = judged(layer, ledger="runs.db", dataset="lots")
        assert report.verdict == "pass"
        return list(report.check("attributes").warnings)

    assert warnings(lots()) == []
    assert warnings(lots().assign(owner_phone="1")) == ["1 new column: 'owner_phone'"]
    assert warnings(lots()[1:].assign(owner_phone="1")) == []


def test_a_frozen_source_warns_and_status_says_since_when(gate):
    def is_frozen(day, rows):
        own = {"ledger": gate.url, "dataset": "lots", "load": "snapshot"}
        report = check(save(lots()[:rows], "a.parquet"), batch_id=f"2026-03-{day:02}", **own)
        (status,) = gate.cli("status", "--format", "json").json["datasets"]
        assert report.verdict == "pass"
        return status["unchanged_since"], "not changed since 2026-03-06" in str(report.warnings)

    for day in (1, 2, 3, 5, 6):
        assert is_frozen(day, 110 + day) == (None, False)
    assert is_frozen(12, 116) == (None, False)
    assert is_frozen(13, 116) == ("2026-03-06", True)
    assert "the same data since 2026-03-06" in gate.cli("status").out
    assert is_frozen(14, 117) == (None, False)


@pytest.mark.parametrize("kind", ["table", ".csv", ".parquet", ".gpkg"])
def test_a_table_without_geometry_is_checked_alone(db, kind):
    def source(layer):
        if kind == "table":
            db.execute(f"ALTER TABLE {load(db, 'owners', layer)} DROP geom")
            return {"table": "owners", "dsn": db.dsn}
        rows, path = pd.DataFrame(layer.drop(columns="geometry")), Path(f"owners{kind}")
        if kind == ".gpkg":
            pyogrio.write_dataframe(rows, path, layer="owners")
            return {"path": path, "layer": "owners"}
        getattr(rows, f"to_{kind[1:]}")(path, index=False)
        return {"path": path, "id_column": "pin"}

    first = check(**source(lots()), ledger="runs.db")
    assert (first.verdict, "checked as a plain table" in str(first.warnings)) == ("pass", True)
    assert verify(**source(lots()), ledger="runs.db")
    assert "volume" in check(**source(lots()[:60]), ledger="runs.db").why
    assert check(**source(lots()), expect={"unique": ["zone"]}).verdict == "skip"
    if kind != ".gpkg":  # which declares that the layer has none
        with pytest.raises(ConfigError, match="geometry"):
            check(**source(lots()), srid=25832)


def test_a_layer_that_has_lost_its_geometry_is_no_plain_table(db):
    db.check(table=load(db, "lots", lots()), ledger="runs.db")
    db.execute("ALTER TABLE lots DROP geom")
    assert "the geometry is gone" in db.check(table="lots", ledger="runs.db").why


@pytest.mark.parametrize("kind", ["date", "timestamp"])
def test_a_date_is_fresh_until_its_day_ends(shared_db, kind):
    today = datetime.now(UTC).date()
    for day, verdict in ((today, "pass"), (today - timedelta(days=2), "skip")):
        table = load(shared_db, "contract", lots(), f", edited {kind} DEFAULT '{day}'")
        path = save(lots().assign(edited=day), "lots.parquet")
        fresh = {"expect": {"fresh": {"edited": "1m"}}}
        assert shared_db.check(table=table, **fresh).verdict == verdict
        assert check(path, **fresh).verdict == verdict


def test_an_impossible_date_is_not_between_two_dates(judged):
    layer = lots(rows=4).assign(seen=["2024-02-29", "2026-02-29", "2026-04-31", "2026-05-31T08:00"])
    found = judged(layer, expect={"between": {"seen": [date(2024, 1, 1), date(2027, 1, 1)]}})
    assert [*found.check("attributes").counts.values()] == [2]


def test_a_broken_expectation_does_not_hide_the_cause_of_a_lost_column():
    reference = save(lots(), "before.parquet")
    expect = {"between": {"price": [0, 60]}}
    report = check(lots().drop(columns="zone"), reference=reference, expect=expect)
    assert [cause.kind for cause in report.causes] == ["columns_changed"]

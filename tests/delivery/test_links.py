"""Rules between layers, stated and learned."""

from pathlib import Path

import numpy as np
import pandas
import pyogrio
import pytest
import shapely

from spatial_health import ConfigError, check
from spatial_health.links import exact
from spatial_health.sources.postgis import rows as table_rows
from tests.support.county import (
    RULES,
    SRID,
    changed,
    county,
    held_by,
    layer,
    load,
    offenders,
    shifted,
    write,
)
from tests.support.town import coverage

GOOD = county()
LENIENT = {"max_invalid_ratio": 1}


def scattered(count, seed):
    """Points, lines and polygons, over and around the zones."""
    chance = np.random.default_rng(seed)
    starts = chance.uniform(-50, 850, (count, 2)) + np.array([500_000, 5_700_000])
    ends = starts + chance.uniform(-60, 60, (count, 2))
    kinds = (
        shapely.points(starts),
        shapely.linestrings(np.stack([starts, ends], 1)),
        shapely.box(*starts.T, *ends.T),
    )
    return np.array([kinds[n % 3][n] for n in range(count)])


@pytest.mark.parametrize("rule", ["within_layer", "within_by", "disjoint_from"])
def test_every_offender_is_found_as_a_test_of_all_pairs_finds_it(engine, monkeypatch, rule):
    monkeypatch.setattr(exact, "_BLOCK_ROWS", 8)
    zones, things = coverage(64)[:48], scattered(240, seed=1)
    keys = shapely.STRtree(zones).nearest(shapely.centroid(things)) // 2
    if rule == "disjoint_from":
        wrong = [shapely.relate_pattern(own, zones, "T********").any() for own in things]
    elif rule == "within_by":
        wrong = [
            not shapely.union_all(zones[2 * k : 2 * k + 2]).covers(own)
            for own, k in zip(things, keys, strict=True)
        ]
    else:
        wrong = ~shapely.covers(shapely.union_all(zones), things)
    expect = (
        {"within_layer": "zones", "within_by": "zone"} if rule == "within_by" else {rule: "zones"}
    )
    report = engine.check(
        {
            "zones": layer(zones, zone=np.arange(48) // 2),
            "things": layer(things, n=np.arange(240), zone=keys),
        },
        layers={"things": {"id_column": "n", "expect": expect}},
        thresholds={"link_tolerance_meters": 0},
        offenders="offenders.gpkg",
    )
    listed = pyogrio.read_dataframe("offenders.gpkg", layer="offenders")
    assert 30 < sum(wrong) < 210
    assert sorted(map(int, listed["source_id"])) == np.flatnonzero(wrong).tolist()
    assert sum(report.check("links").counts.values()) == sum(wrong)


def test_a_row_may_touch_and_may_miss_by_a_centimetre(engine):
    zone = shapely.box(500_000, 5_700_000, 500_100, 5_700_100)
    offsets = {"on": 0, "noise": 0.005, "out": 0.05}
    inner = [shapely.Point(500_100 + by, 5_700_050) for by in offsets.values()]
    inner += [shapely.box(500_050, 5_700_010, 500_100 + by, 5_700_020) for by in offsets.values()]
    outer = [
        shapely.LineString([(500_100 - by, 5_700_050), (500_200, 5_700_050)])
        for by in offsets.values()
    ]
    report = engine.check(
        {
            "zones": layer([zone]),
            "inside": layer(inner, name=[*offsets] * 2),
            "beside": layer(outer, name=[*offsets]),
        },
        id_column="name",
        layers={
            "inside": {"expect": {"within_layer": "zones"}},
            "beside": {"expect": {"disjoint_from": "zones"}},
        },
    )
    assert {name for _, name, _ in offenders(report)} == {"out"}
    assert report.check("links").counts == {"inside: outside zones": 2, "beside: enters zones": 1}


def test_other_crss_invalid_rows_and_missing_ones_are_judged_alike(engine):
    x, y = GOOD["parcels"].geometry[7].bounds[:2]
    bowtie = shapely.Polygon([(x, y), (x + 50, y + 50), (x + 50, y), (x, y + 50)])
    bad = changed(changed(GOOD, "parcels", 7, geometry=bowtie), "parcels", 9, geometry=None)
    bad = changed(
        changed(bad, "addresses", 7, geometry=shapely.Point(x + 5, y + 25)),
        "addresses",
        8,
        geometry=None,
    )
    bad = changed(shifted(bad, "addresses", 20, north=-5000), "addresses", 30, pin=None)
    for expect in ({"within_layer": "parcels"}, RULES["addresses"]["expect"]):
        for crs in (SRID, 4326):
            delivered = {"parcels": bad["parcels"], "addresses": bad["addresses"].to_crs(crs)}
            report = engine.check(
                delivered,
                id_column="address_id",
                thresholds=LENIENT,
                layers={"addresses": {"expect": expect}},
            )
            assert {name for _, name, _ in offenders(report)} == {"A9", "A20"}


def test_keys_agree_by_what_they_mean(engine):
    codes = pandas.DataFrame({"code": [7, 8, 1_000_000]})
    uses = pandas.DataFrame(
        {
            "n": range(6),
            "text": ["7", " 8", "007", "", None, "1000000"],
            "real": [7, 8.0, 8.5, None, 7, 1e6],
        }
    )
    expect = {"references": {"text": "codes.code", "real": "codes.CODE"}}
    report = engine.check(
        {"parcels": GOOD["parcels"], "codes": codes, "uses": uses},
        layers={"uses": {"id_column": "n", "expect": expect}},
    )
    assert offenders(report) == {
        ("uses", "2", "text is not in codes.code"),
        ("uses", "2", "real is not in codes.CODE"),
    }


def test_a_link_that_cannot_be_tested_holds(files):
    report = files.check(
        GOOD | {"parcels": GOOD["parcels"].rename(columns={"pin": "pid"})}, layers=RULES
    )
    assert held_by(report) == {"addresses": ["links"], "owners": ["links"]}
    assert "parcels has no column 'pin'" in report.why
    unplaced = GOOD | {"buildings": GOOD["buildings"].set_crs(None, allow_override=True)}
    report = files.check(unplaced, layers=RULES, on_breach={"crs": "warn"})
    assert "roads cannot be laid over buildings, since a CRS is not known" in report.why


def test_the_other_side_may_be_a_file_or_a_table_outside(shared_db, cli):
    bad = shifted(changed(GOOD, "addresses", 3, pin="P999"), "addresses", 5, east=50)["addresses"]
    Path("office").mkdir()
    write("office/county.gpkg", GOOD)
    GOOD["owners"].to_csv("office/owners.csv", index=False)
    bad.to_parquet("office/addresses.parquet")
    Path("office/gate.toml").write_text(
        '[datasets.addresses]\npath = "addresses.parquet"\nid_column = "address_id"\n[datasets.addresses.expect]\n'
        'references = { pin = "owners.csv.pin" }\ndisjoint_from = "county.gpkg#roads"\n'
    )
    found = cli("check", "--config", "office/gate.toml", "--format", "json").json
    assert [c["counts"] for c in found["checks"] if c["name"] == "links"] == [
        {"pin is not in owners.csv.pin": 1}
    ]

    schema = load(shared_db, {"parcels": GOOD["parcels"], "addresses": bad})
    of_table = {"within_table": f"{schema}.parcels", "within_by": "pin"}
    of_file = {"within": "office/county.gpkg", "within_layer": "parcels", "within_by": "pin"}
    for expect in (of_table, of_file):
        for batch in ({"source": bad}, {"table": f"{schema}.addresses"}):
            report = shared_db.check(**batch, id_column="address_id", expect=expect)
            assert {row.id for row in report.check("links").offenders} == {"A3", "A5"}
    with pytest.raises(ConfigError, match=r"owners\.csv has no column 'pim'; did you mean 'pin'"):
        check(bad, expect={"references": {"pin": "office/owners.csv.pim"}})


@pytest.mark.parametrize("indexed", [True, False])
def test_between_tables_only_the_suspects_leave_the_database(shared_db, monkeypatch, indexed):
    sent, fetch = [], table_rows.fetch_rows

    def counting(*arguments, **variables):
        for rows in fetch(*arguments, **variables):
            sent.extend(rows)
            yield rows

    monkeypatch.setattr(table_rows, "fetch_rows", counting)
    bad = shifted(
        shifted(changed(GOOD, "owners", 3, pin="P999"), "addresses", 5, east=50),
        "buildings",
        0,
        east=-15,
    )
    report = shared_db.check(schema=load(shared_db, bad, indexed=indexed), layers=RULES)
    assert {name for _, name, _ in offenders(report)} == {"D3", "A5", "B0"}
    assert (
        len(sent) < 10
    ) == indexed  # without an index, each row would be compared with every other


def test_a_link_that_held_before_must_still_hold(anywhere):
    fewer = GOOD | {"parcels": GOOD["parcels"].drop(index=0)}
    report = anywhere.check(
        fewer, GOOD, on_breach={"topology": "warn"}, layers={"owners": {"id_column": "deed"}}
    )
    assert held_by(report) == {"addresses": ["links"], "owners": ["links"]}
    assert {name for layer, name, _ in offenders(report) if layer == "owners"} == {"D0", "D144"}
    assert "pin is not in parcels.pin: 2 rows (1%); every pin had a match before" in report.why


def test_a_link_is_learned_in_the_ledger_and_unlearned_by_a_release(files, gate):
    def judged(batch_id, *orphans):
        delivered = {name: GOOD[name] for name in ("parcels", "owners")}
        for row in orphans:
            delivered = changed(delivered, "owners", row, pin=f"X{row}")
        return files.check(delivered, ledger=gate.url, batch_id=batch_id, id_column="deed")

    assert judged("1").verdict == "pass"
    assert judged("2").layers["owners"].check("links").message == "every row meets 1 link"
    assert offenders(judged("3", 5)) == {("owners", "D5", "pin is not in parcels.pin")}
    assert gate.release("3").code == 0
    assert [judged(*each).verdict for each in (("3", 5), ("4",), ("5", 6))] == ["pass"] * 3


def test_layers_that_each_number_their_rows_are_not_linked(files):
    def numbered(name, rows):
        return (
            GOOD[name][:rows]
            .assign(code=range(1, rows + 1), id=np.arange(rows) % 50)
            .drop(columns="pin", errors="ignore")
        )

    before = {
        "addresses": numbered("addresses", 140),
        "buildings": numbered("buildings", 140).assign(id=range(140)),
    }
    grown = {**before, "addresses": changed({"": numbered("addresses", 141)}, "", 3, id=500)[""]}
    assert files.check(grown, before).verdict == "pass"


def test_a_row_without_a_key_must_still_lie_within_the_layer(engine):
    delivered = {name: GOOD[name] for name in ("parcels", "addresses")}
    for row in (0, 5):
        delivered = changed(delivered, "addresses", row, pin=None)
    delivered = shifted(delivered, "addresses", 0, east=-50)
    report = engine.check(delivered, layers={"addresses": RULES["addresses"]})
    assert offenders(report) == {("addresses", "A0", "outside parcels, and without a pin")}


def test_a_learned_link_outlasts_allowed_orphans_and_an_empty_layer(files):
    def judged(batch_id, orphans, rows=200):
        owners = GOOD["owners"][:rows].copy()
        owners.loc[owners.index < orphans, "pin"] = "X"
        return files.check(
            {"parcels": GOOD["parcels"], "owners": owners},
            ledger="runs.db",
            batch_id=batch_id,
            thresholds={"max_broken_link_ratio": 0.01},
            on_breach={"layers": "warn", "volume": "warn"},
        )

    accepted = judged("1", 0), judged("2", 0, rows=0), judged("3", 0), judged("4", 1)
    assert [report.verdict for report in accepted] == ["pass"] * 4
    assert held_by(judged("5", 4)) == {"owners": ["links"]}


def test_rows_cross_the_antimeridian_the_short_way(shared_db, files):
    schema = load(shared_db, {})
    shapes = {
        "reef": "POLYGON((178 -18, -178 -18, -178 -16, 178 -16, 178 -18))",
        "buoy": "POINT(179 -17)",
        "cable": "LINESTRING(179 -17, -179 -17)",
    }
    for name, shape in shapes.items():
        shared_db.execute(f"CREATE TABLE {schema}.{name} AS SELECT 1 id, '{shape}'::geography geog")
    rules = {
        "buoy": {"expect": {"disjoint_from": "reef"}},
        "cable": {"expect": {"within_layer": "reef"}},
    }
    assert offenders(shared_db.check(schema=schema, layers=rules)) == {("buoy", "1", "enters reef")}

    halves = [shapely.box(178, -18, 180, -16), shapely.box(-180, -18, -178, -16)]
    reef = layer(halves).set_crs(4326, allow_override=True)
    cable = layer([shapely.from_wkt(shapes["cable"])]).set_crs(4326, allow_override=True)
    delivered = {"reef": reef, "cable": cable.to_crs(3460)}
    assert not offenders(files.check(delivered, layers={"cable": rules["cable"]}))

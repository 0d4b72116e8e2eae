"""Which sources are deliveries, and what becomes of their layers."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas
import pyogrio
import pytest

from spatial_health import ConfigError, check
from tests.support.county import RULES, changed, county, held_by, load, offenders, shifted, write

GOOD = county()
SMALL = {name: GOOD[name] for name in ("parcels", "owners")}


def without(layers, name):
    return {other: rows for other, rows in layers.items() if other != name}


def test_a_good_delivery_passes_against_itself(anywhere):
    report = anywhere.check(GOOD, GOOD, layers=RULES)
    assert (report.verdict, report.warnings) == ("pass", [])
    assert {name: own.features for name, own in report.layers.items()} == {
        n: len(rows) for n, rows in GOOD.items()
    }
    assert report.changes.unchanged == report.features == sum(map(len, GOOD.values()))
    owners = report.layers["owners"]
    assert {c.name for c in owners.checks if c.verdict} == {
        "volume",
        "change",
        "duplicates",
        "attributes",
        "values",
        "links",
    }


def test_every_store_names_the_same_offenders(anywhere):
    bad = changed(GOOD, "owners", 3, pin="P999")
    bad = shifted(shifted(bad, "addresses", 5, east=50), "buildings", 0, east=-15)
    bad = shifted(bad, "roads", 2, north=12)
    report = anywhere.check(bad, layers=RULES)
    assert report.verdict == "skip"
    assert offenders(report) == {
        ("owners", "D3", "pin is not in parcels.pin"),
        ("addresses", "A5", "outside the row of parcels that its pin names"),
        ("buildings", "B0", "outside parcels"),
        ("roads", "R2", "enters buildings"),
    }
    assert {(row.file, row.id) for row in report.check("links").offenders} == {
        o[:2] for o in offenders(report)
    }


def test_a_layer_that_is_gone_or_emptied_holds_and_a_new_one_does_not(anywhere):
    before = without(GOOD, "buildings")
    report = anywhere.check(without(GOOD, "owners") | {"roads": GOOD["roads"][:0]}, before)
    assert report.verdict == "skip"
    assert sorted(report.check("layers").message.split("; ")) == [
        "layer 'owners', which had 200 rows, is missing",
        "layer 'roads', which had 12 rows, is empty",
    ]
    report = anywhere.check(GOOD, before)
    assert report.verdict == "pass"
    assert report.check("layers").message == "5 layers; none is missing or emptied; new: buildings"


def test_the_last_layer_of_a_delivery_does_not_pass_for_the_whole(files):
    assert held_by(files.check({"parcels": GOOD["parcels"]}, GOOD)) == {"": ["layers"]}


def test_a_layer_that_was_always_empty_passes_but_a_delivery_of_nothing_fails(files):
    some = SMALL | {"roads": GOOD["roads"][:0]}
    assert files.check(some, some).verdict == "pass"
    assert files.check(some).warnings == [
        "no rows in roads, and nothing shows whether that is usual"
    ]
    assert files.check({name: rows[:0] for name, rows in SMALL.items()}).verdict == "fail"


@pytest.mark.parametrize(
    "options", [{"layers": {"roads": {}}}, {"expect": {"disjoint_from": "roads"}}]
)
def test_a_layer_that_the_options_name_must_be_there_from_the_start(files, options):
    report = files.check({"parcels": GOOD["parcels"]}, **options)
    assert report.verdict == "skip"
    assert report.check("layers").message == "layer 'roads', which the options name, is missing"


def test_housekeeping_tables_are_no_layers(shared_db):
    styles = pandas.DataFrame({"f_table_name": ["parcels"], "styleName": ["default"]})
    report = check(write("one.gpkg", {"parcels": GOOD["parcels"], "layer_styles": styles}))
    assert not report.layers
    assert "layers" not in report.to_dict()
    schema = load(shared_db, SMALL | {"layer_styles": styles})
    shared_db.execute(f"CREATE VIEW {schema}.copy AS TABLE {schema}.parcels")
    given = {"schema": schema, "id_column": "pin", "offenders_table": f"{schema}.offenders"}
    for _ in range(2):
        assert list(shared_db.check(**given).layers) == ["owners", "parcels"]
    assert "copy" in shared_db.check(**given, layers={"copy": {}}).layers


def test_a_picked_layer_is_judged_alone_with_its_own_options(cli):
    write("county.gpkg", changed(GOOD, "owners", 3, pin="P999"))
    Path("spatial-health.toml").write_text(
        '[datasets.county]\npath = "county.gpkg"\n'
        '[datasets.county.layers.owners]\nid_column = "deed"\nexpect.references = { pin = "parcels.pin" }\n'
    )
    assert cli("check", "--layer", "parcels").code == 0
    alone = cli("check", "--layer", "owners", "--format", "json").json
    assert (alone["verdict"], alone["features"], "layers" in alone) == ("skip", 200, False)
    whole = cli("check", "--format", "json")
    assert (
        whole.code,
        whole.json["layers"]["owners"]["verdict"],
        whole.json["layers"]["roads"]["verdict"],
    ) == (99, "skip", "pass")


def test_an_option_of_the_whole_applies_where_its_column_is(engine):
    bad = changed(changed(GOOD, "addresses", 1, pin=None), "owners", 1, price=5)
    expect = {"not_null": "pin", "no_overlaps": True, "between": {"price": [100, 10**4]}}
    report = engine.check(bad, id_column="pin", expect=expect)
    assert held_by(report) == {"addresses": ["attributes"], "owners": ["attributes"]}
    assert offenders(report, "attributes") >= {
        ("owners", "P001", "price is not between 100 and 10000")
    }
    with pytest.raises(ConfigError, match="no layer has a column 'pinn'; did you mean 'pin'"):
        engine.check(SMALL, id_column="pinn")


TABLE_FAULTS = {
    "change": lambda rows: rows[:150],
    "duplicates": lambda rows: pandas.concat([rows, rows[:30]], ignore_index=True),
    "attributes": lambda rows: rows.drop(columns="owner"),
    "values": lambda rows: rows.assign(price=rows.price * 100),
}


@pytest.mark.parametrize("id_column", ["deed", None])
@pytest.mark.parametrize("name", TABLE_FAULTS)
def test_a_table_without_geometry_is_judged_too(engine, name, id_column):
    report = engine.check(
        SMALL | {"owners": TABLE_FAULTS[name](GOOD["owners"])}, SMALL, id_column=id_column
    )
    assert list(held_by(report)) == ["owners"]
    assert name in held_by(report)["owners"]


def test_edits_to_a_table_without_ids_are_no_loss(files):
    stamped = [
        SMALL | {"owners": GOOD["owners"].assign(exported=day)}
        for day in ("2026-03-02", "2026-03-01")
    ]
    assert files.check(*stamped).verdict == "pass"


def test_a_layer_that_has_lost_its_geometry_holds(engine):
    flat = SMALL | {"parcels": pandas.DataFrame(GOOD["parcels"].drop(columns="geometry"))}
    assert "parcels: the geometry is gone" in engine.check(flat, SMALL).why
    assert (
        "the table has no geometry"
        in engine.check(flat, layers={"parcels": {"expect": {"no_gaps": True}}}).why
    )


def as_folder(layers, date):
    (folder := Path(f"county_{date}")).mkdir()
    layers["parcels"].to_file(folder / f"Parcels_{date}.shp")
    layers["addresses"].to_parquet(folder / "points.parquet")
    layers["owners"].to_csv(folder / "owners.csv", index=False, sep=";")
    (folder / "manifest.csv").write_text("file,rows\nowners.csv,200\n")
    return folder


@pytest.mark.parametrize("packed", [False, True])
def test_a_folder_or_an_archive_is_a_delivery_if_the_config_names_its_layers(packed):
    def delivered(layers, date):
        folder = as_folder(layers, date)
        return shutil.make_archive(folder.name, "zip", folder) if packed else folder

    named = {
        "addresses": RULES["addresses"] | {"path": "point*"},
        "owners": RULES["owners"],
        "parcels": {},
    }
    given = {"layers": named, "ledger": "runs.db"}
    report = check(delivered(GOOD, "2026-03-01"), **given)
    assert (report.verdict, sorted(report.layers)) == ("pass", ["addresses", "owners", "parcels"])
    assert any("manifest.csv" in warning for warning in report.warnings)
    report = check(delivered(changed(GOOD, "owners", 3, pin="P999"), "2026-03-08"), **given)
    assert offenders(report) == {("owners", "D3", "pin is not in parcels.pin")}
    assert report.layers["parcels"].changes.unchanged == 144


def test_a_layer_with_a_table_beside_it_takes_the_options_of_one_layer(files):
    GOOD["parcels"].to_parquet("published.parquet")
    report = files.check(SMALL, clean_rows="clean.parquet")
    assert (report.features, report.layers, Path("clean.parquet").exists()) == (144, {}, True)
    assert (
        check("county.gpkg", reference="published.parquet").layers["parcels"].changes.unchanged
        == 144
    )


def test_a_folder_of_parts_stays_one_layer():
    Path("parts").mkdir()
    for number, part in enumerate((GOOD["parcels"][:70], GOOD["parcels"][70:])):
        write(f"parts/{number}.gpkg", {f"part_{number}": part, "codes": GOOD["owners"]})
    report = check("parts")
    assert (report.features, report.layers) == (144, {})


def test_a_zipped_geodatabase_and_a_workbook_are_deliveries():
    write("county.gdb", SMALL)
    assert sorted(check(shutil.make_archive("county", "zip", ".", "county.gdb")).layers) == [
        "owners",
        "parcels",
    ]
    with pandas.ExcelWriter("county.xlsx") as book:
        for name in ("parcels", "addresses"):
            GOOD[name].to_wkt().to_excel(book, sheet_name=name, index=False)
        for name in ("owners", "notes"):
            GOOD["owners"].to_excel(book, sheet_name=name, index=False)
    assert list(check("county.xlsx", srid=25832).layers) == ["parcels", "addresses"]
    report = check("county.xlsx", srid=25832, layers={"owners": RULES["owners"]})
    assert (report.verdict, list(report.layers)) == ("pass", ["parcels", "addresses", "owners"])


def test_a_schema_is_read_by_batch_where_its_tables_have_batches(shared_db):
    two = pandas.concat(
        [GOOD["addresses"].assign(ingestion_batch_id=b) for b in "ab"], ignore_index=True
    )
    schema = load(shared_db, changed(SMALL | {"addresses": two}, "addresses", 200, pin="P999"))
    first, second = (
        shared_db.check(schema=schema, batch_id=b, layers={"addresses": RULES["addresses"]})
        for b in "ab"
    )
    assert (first.verdict, first.features) == ("pass", 144 + 144 + 200)
    assert offenders(second) == {("addresses", "A56", "pin is not in parcels.pin")}


def test_one_file_lists_the_offenders_and_one_the_changes_of_all_layers(files):
    bad = shifted(changed(GOOD, "owners", 3, pin="P999"), "addresses", 5, east=50)
    files.check(
        bad,
        GOOD,
        layers=RULES,
        offenders="offenders.gpkg",
        changes="changes.gpkg",
        report="report.html",
    )
    listed = pyogrio.read_dataframe("offenders.gpkg", layer="offenders")
    assert sorted(zip(listed["layer"], listed["source_id"], strict=True)) == [
        ("addresses", "A5"),
        ("owners", "D3"),
    ]
    with closing(sqlite3.connect("changes.gpkg")) as file:
        rows = file.execute("SELECT layer, id, change FROM changes ORDER BY 1").fetchall()
    assert rows == [("addresses", "A5", "moved"), ("owners", "D3", "edited")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clean_rows": "clean.gpkg"}, "clean_rows is for one: pick it with --layer"),
        (
            {"layers": {"parcels": {"ledger": "runs.db"}}},
            "layer 'parcels': ledger is an option of the whole",
        ),
        (
            {"layers": {"parcels": {"id_colum": "pin"}}},
            "layer 'parcels': unknown option 'id_colum'; did you mean",
        ),
        ({"expect": {"references": {"pin": "parcels"}}}, "names a layer and its column"),
        ({"expect": {"within_by": "pin"}}, "within_by needs expect.within_layer"),
        (
            {"layers": {"parcels": {"expect": {"disjoint_from": "parcels"}}}},
            "names that layer itself",
        ),
        (
            {"layers": {"owners": {"expect": {"references": {"pim": "parcels.pin"}}}}},
            "did you mean 'pin'",
        ),
    ],
)
def test_mistakes_in_the_options_are_named(files, options, message):
    with pytest.raises(ConfigError, match=message):
        files.check(SMALL | {"roads": GOOD["roads"]}, **options)


@pytest.mark.parametrize("batch_id", [1, 2])
def test_one_layer_does_not_slip_past_the_baseline_of_its_delivery(batch_id):
    kept = {"dataset": "county", "ledger": "runs.db"}
    assert check(write("a.gpkg", SMALL), batch_id=1, **kept).verdict == "pass"
    halved = SMALL | {"parcels": SMALL["parcels"].iloc[::2]}
    for source, picked in ((write("b.gpkg", halved), "parcels"), (halved["parcels"], None)):
        with pytest.raises(ConfigError, match="check the whole delivery"):
            check(source, layer=picked, batch_id=batch_id, **kept)

"""No output replaces what a run reads, or a file of another kind."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pyogrio
import pytest

from spatial_health import ConfigError, check
from tests.support import files
from tests.support.geometries import parcels
from tests.support.layers import write_layer
from tests.support.town import coverage


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _delivery(_in_own_folder, cli):
    for name in ("d/a.gpkg", "d/deep/er/b.gpkg", "other.gpkg", "linked.gpkg", "shapes/c.shp"):
        files.write(Path(name), parcels(2))
    files.write(Path("layers.gpkg"), parcels(2), layer="one")
    files.write(Path("layers.gpkg"), parcels(2), layer="two")
    Path("links").mkdir()
    Path("links/link.gpkg").symlink_to("../linked.gpkg")
    Path("alias").symlink_to("d")
    Path("own.toml").write_text('[datasets.a]\npath = "other.gpkg"\n')
    assert cli("check", "other.gpkg", "--ledger", "runs.db").code == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "d/**/*.gpkg --clean-rows d/a.gpkg",
        "d/**/*.gpkg --clean-rows d/deep/er/b.gpkg",
        "d/**/*.gpkg --clean-rows d/new.gpkg",
        "d/**/*.gpkg --offenders d/deep/new.gpkg",
        "d/** --clean-rows d/new.parquet",
        "d/de* --clean-rows d/deep/er/b.gpkg",
        "d/*/ --clean-rows d/deep/new.gpkg",
        "d --textfile d/metrics.prom",
        "d --clean-rows alias/a.gpkg",
        "alias --clean-rows d/new.gpkg",
        "links --clean-rows linked.gpkg",
        "links/*.gpkg --clean-rows linked.gpkg",
        "other.gpkg --reference d/**/*.gpkg --clean-rows d/a.gpkg",
        "file://HERE/other.gpkg --clean-rows other.gpkg",
        "file://HERE/d/ --clean-rows d/a.gpkg",
        "--report other.gpkg linked.gpkg",
        "--offenders other.gpkg linked.gpkg",
        "--clean-rows other.gpkg",
        "other.gpkg --clean-rows layers.gpkg",
        "--clean-rows d/a.gpkg other.gpkg",
        "other.gpkg --ledger runs.db --report runs.db",
        "other.gpkg --ledger runs.db --textfile runs.db",
        "other.gpkg --ledger sqlite:///new.db --textfile new.db",
        "other.gpkg --textfile runs.db",
        "--config own.toml --report own.toml",
        "shapes/c.shp --textfile shapes/c.prj",
        "other.gpkg --report d",
        "other.gpkg --offenders new.gpkg --clean-rows new.gpkg",
    ],
)
def test_it_is_refused_with_everything_intact(cli, arguments):
    before = everything()
    done = cli("check", *(word.replace("HERE", str(Path.cwd())) for word in arguments.split()))
    assert (done.code, everything()) == (2, before), done.err


def test_the_boundary_is_spared_and_no_earlier_output_is_removed():
    check("other.gpkg", report="report.html")
    before = everything()
    with pytest.raises(ConfigError, match="over or among the data"):
        check(
            "other.gpkg", expect={"within": "d/a.gpkg"}, clean_rows="d/a.gpkg", report="report.html"
        )
    assert everything() == before


@pytest.mark.parametrize(
    "arguments",
    ["check other.gpkg --srid none --report notes.html", "show --batch-id b --report runs.db"],
)
def test_no_other_page_replaces_such_a_file(cli, arguments):
    cli("check", "other.gpkg", "--ledger", "runs.db", "--batch-id", "b")
    Path("notes.html").write_text("id,lon,lat")
    before = everything()
    assert (cli(*arguments.split(), "--ledger", "runs.db").code, everything()) == (2, before)


def test_outputs_replace_their_own_kind_and_may_lie_beside_the_data(cli):
    Path("empty.prom").touch()
    outputs = "--report d/r.html --offenders o.gpkg --clean-rows d/c.parquet --textfile empty.prom"
    for _ in range(2):
        assert cli("check", "d/**/*.gpkg", *outputs.split()).code == 0
        assert all(map(os.path.getsize, outputs.split()[1::2]))


COMMANDS = {
    "offenders": "check other.gpkg --offenders out.gpkg",
    "changes": "check other.gpkg --reference linked.gpkg --changes out.gpkg",
    "diff": "diff other.gpkg linked.gpkg --output out.gpkg",
    "clean": "check other.gpkg --clean-rows out.gpkg",
}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("added", ["layer", "table", "table in the log"])
def test_a_geopackage_that_the_user_has_added_to_is_not_replaced(cli, command, added):
    arguments = COMMANDS[command].split()
    assert cli(*arguments).code == cli(*arguments).code == 0
    with closing(sqlite3.connect("out.gpkg", isolation_level=None)) as editor:
        if added == "layer":
            files.write(Path("out.gpkg"), parcels(2), layer="survey")
        else:
            mode = "WAL" if "log" in added else "DELETE"
            editor.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE survey (note)")
        assert cli(*arguments).code == 2
    with closing(sqlite3.connect("out.gpkg")) as file:
        file.execute("SELECT * FROM survey")


@pytest.mark.parametrize("layer", ["offenders", "changes"])
def test_nor_is_a_layer_of_the_users_that_has_the_outputs_name(cli, layer):
    files.write(Path("out.gpkg"), parcels(2), layer=layer)
    before = everything()
    assert (cli(*COMMANDS[layer].split()).code, everything()) == (2, before)


@pytest.mark.parametrize("in_delivery", [False, True])
def test_every_layer_that_a_run_writes_is_known_for_its_own(in_delivery):
    cells = coverage(30)
    Path("new").mkdir()
    Path("old").mkdir()
    write_layer("old/lots.parquet", cells, id=range(30))
    write_layer("new/lots.parquet", [cells[0].buffer(5), *cells[1:]], id=range(30))
    files.write(Path("new/far.gpkg"), ["POLYGON((0 0, 1 1, 1 0, 0 1, 0 0))"], 4326)
    options = {"layers": {"lots": {}, "far": {}}} if in_delivery else {}
    for _ in range(2):
        check("new", reference="old", offenders="o.gpkg", changes="c.gpkg", **options)
    written = {name for file in ("o.gpkg", "c.gpkg") for name, _ in pyogrio.list_layers(file)}
    assert written >= {"offenders_2", "locations", "topology", "changes", "old_shapes"}

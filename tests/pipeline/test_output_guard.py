"""No output replaces what a run reads, or a file of another kind."""

import os
from pathlib import Path

import pytest

from spatial_health import ConfigError, check
from tests.support import files
from tests.support.geometries import parcels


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

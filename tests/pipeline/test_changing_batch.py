"""A batch that changes during its check gets no verdict, and hands on no row."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from spatial_health import CouldNotCheck, check
from spatial_health.pipeline import driver
from spatial_health.pipeline.layer_run import LayerRun
from spatial_health.sources import stamps
from tests.support import files
from tests.support.geometries import parcels

GOOD, BAD = "n,lon,lat\n1,9.1,51\n2,9.2,51\n", "n,lon,lat\n1,9.1,51\n2,9.2,99\n"


@pytest.fixture
def after(monkeypatch):
    """Has something happen once, after a step of the run."""

    def arrange(step, event):
        owner = driver if step == "explain" else LayerRun
        original, events = getattr(owner, step), [event]

        def with_event(*arguments, **options):
            result = original(*arguments, **options)
            while events:
                events.pop()()
            return result

        monkeypatch.setattr(owner, step, with_event)

    return arrange


def overwrite(path, data):
    """In place, with the size and the modification time that it had."""
    before = path.stat()
    assert len(data) == before.st_size
    assert data != path.read_bytes()
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("step", ["measure", "judge", "explain"])
@pytest.mark.parametrize("outputs", [["--clean-rows", "clean.gpkg"], []])
def test_a_replacement_that_keeps_size_and_time_is_noticed(cli, after, step, outputs):
    Path("a.csv").write_text(GOOD)
    after(step, lambda: overwrite(Path("a.csv"), BAD.encode()))
    done = cli("check", "a.csv", "--ledger", "runs.db", *outputs)
    assert (done.code, [*Path().glob("*clean*")]) == (3, [])
    assert "a.csv changed while it was being read" in done.err
    assert cli("check", "a.csv", "--ledger", "runs.db", *outputs).code == 1


def test_clean_rows_do_not_rely_on_the_file_systems_times(after, monkeypatch):
    monkeypatch.setattr(stamps, "_stamp", lambda file: (file.stat().st_size,))
    Path("a.csv").write_text(GOOD)
    after("judge", lambda: overwrite(Path("a.csv"), BAD.encode()))
    with pytest.raises(CouldNotCheck, match="changed while"):
        check("a.csv", clean_rows="clean.gpkg")


def test_nor_does_it_help_to_put_the_file_back(after):
    Path("a.csv").write_text(GOOD)
    after("judge", lambda: overwrite(Path("a.csv"), BAD.encode()))
    after("explain", lambda: overwrite(Path("a.csv"), GOOD.encode()))
    with pytest.raises(CouldNotCheck, match="changed while"):
        check("a.csv", clean_rows="clean.gpkg")


def edit(name):
    return lambda: overwrite(Path(name), Path(name).read_bytes().replace(b"stra", b"STRA"))


@pytest.mark.parametrize(
    ("written", "batch", "event"),
    [
        ("a.shp", "a.shp", edit("a.dbf")),
        ("a.shp", "a.shp", lambda: Path("a.prj").unlink()),
        ("a.gdb", "a.gdb", edit("a.gdb/a00000009.gdbtable")),
        ("a.gpkg", "a.gpkg", lambda: Path("a.gpkg").write_text("no GeoPackage")),
        ("a.gpkg", "a.gpkg", lambda: Path("a.gpkg").unlink()),
        ("d/a.fgb", "d", lambda: Path("d/a.fgb").rename("d/b.fgb")),
        ("d/a.fgb", "d/*.fgb", lambda: shutil.copy("d/a.fgb", "d/b.fgb")),
    ],
)
def test_so_is_a_change_of_any_file_that_is_read(after, written, batch, event):
    files.write(Path(written), parcels(3))
    after("judge", event)
    with pytest.raises(CouldNotCheck, match="changed while"):
        check(batch, offenders="offenders.gpkg")
    assert not Path("offenders.gpkg").exists()


def test_the_layers_of_a_delivery_are_of_one_edition(after):
    for name in ("d/one.shp", "d/two.shp"):
        files.write(Path(name), parcels(3))
    after("measure", edit("d/two.dbf"))
    with pytest.raises(CouldNotCheck, match="changed while"):
        check("d", layers={"one": {}, "two": {}})


def test_what_is_not_read_may_change(after):
    files.write(Path("d/a.gdb"), parcels(3))
    after("judge", lambda: [Path(name).touch() for name in ("d/a.gdb/a.sr.lock", "d/notes.md")])
    assert check("d", clean_rows="clean.gpkg").verdict == "pass"


@pytest.mark.parametrize("state", ["closed", "open", "abandoned"])
def test_reading_a_geopackage_with_a_write_ahead_log_is_no_change(state):
    files.write(Path("a.gpkg"), parcels(3))
    with closing(sqlite3.connect("a.gpkg", isolation_level=None)) as editor:
        editor.executescript("PRAGMA journal_mode = WAL; DELETE FROM a WHERE fid = 1")
        if state == "closed":
            editor.close()
        if state == "abandoned":
            for ending in ("", "-wal"):
                shutil.copy(f"a.gpkg{ending}", f"b.gpkg{ending}")
        report = check("b.gpkg" if state == "abandoned" else "a.gpkg", clean_rows="clean.gpkg")
    assert (report.verdict, report.features) == ("pass", 2)


def test_a_frame_that_is_edited_hands_on_the_rows_that_were_judged(after):
    frame = files.frame(parcels(3))

    def spoil():
        frame.loc[0, "geometry"] = shapely.Point(0, 0)

    judged = list(frame.geometry)
    after("judge", spoil)
    check(frame, clean_rows="clean.gpkg")
    assert list(geopandas.read_file("clean.gpkg").geometry) == judged


def test_a_lazy_query_is_run_once():
    latitudes = iter([51, 99])

    class Query:
        def __arrow_c_stream__(self, schema=None):
            point = shapely.Point(9, next(latitudes))
            return pa.table({"geometry": [point.wkb]}).__arrow_c_stream__()

    assert check(Query(), srid=4326, clean_rows="clean.parquet").verdict == "pass"
    assert pq.read_table("clean.parquet")["geometry"].to_pylist() == [shapely.Point(9, 51).wkb]

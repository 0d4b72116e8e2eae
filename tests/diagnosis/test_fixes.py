"""A suggested fix touches the rows that it names, and loses none. Each is really run."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely

from spatial_health import check
from spatial_health.diagnosis import groups, sampling
from tests.support import files
from tests.support.geometries import LYON, points
from tests.support.town import US_FOOT, affine, ewkt, reproject, town


class InTable:
    def __init__(self, db):
        self.db = db

    def check(self, rows, reference, **options):
        self.db.load("t", rows)
        if reference:
            self.db.load("reference", reference)
        return self.db.check(table="t", reference_table=reference and "reference", **options)

    def run(self, cause):
        self.db.execute(cause.fix)

    def rows(self, table="t"):
        found = self.db.execute(f"SELECT id, ST_AsBinary(geom) FROM {table}").fetchall()
        return {number: shapely.from_wkb(wkb) for number, wkb in found}

    def removed(self, cause):
        return self.rows(re.search(r"spatial_health_removed_\w+", cause.message)[0])

    def label(self):
        return self.db.value("SELECT max(ST_SRID(geom)) FROM t")


class InFile:
    def check(self, rows, reference, **options):
        def write(name, rows):
            return files.write(Path(name), rows, int(re.search(r"\d+", rows[0])[0]))

        reference = reference and write("reference.gpkg", reference)
        return check(write("a.gpkg", rows), reference=reference, **options)

    def run(self, cause):
        subprocess.run(["bash", "-c", cause.fix], check=True)

    def rows(self, path="a_fixed.gpkg"):
        return pyogrio.read_dataframe(path, fid_as_index=True).geometry.to_dict()

    def removed(self, cause):
        return self.rows(re.search(r"\w+_removed.gpkg", cause.message)[0])

    def label(self):
        return pyogrio.read_dataframe("a_fixed.gpkg").crs.to_epsg()


@pytest.fixture(params=["table", "file"])
def store(request):
    return InTable(request.getfixturevalue("db")) if request.param == "table" else InFile()


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_FEATURES", 150)


def test_rows_that_the_sample_missed_are_not_deleted(store, small_sample):
    past_the_edge = affine(town()[np.argsort(shapely.bounds(town())[:, 0])[-3:]], offset=(0.02, 0))
    kept = [*ewkt([*town(), *past_the_edge], 4326), None, "SRID=4326;POINT EMPTY", *points((9, 9))]
    (cause,) = store.check([*kept, *points((0, 0)) * 5000], ewkt(town(), 4326)).causes
    assert (cause.features, cause.message.count("5,000")) == (5000, 2)
    for _ in range(2):
        store.run(cause)
        assert sorted(store.rows()) == list(range(1, len(kept) + 1))
        assert list(store.removed(cause).values()) == [shapely.Point(0, 0)] * 5000


def test_an_update_leaves_rows_with_another_fault_or_no_geometry(store):
    sound = town(400)
    rows = [*affine(sound[:200], (0, 1, 1, 0)), *sound[200:], shapely.Point(0, 5)]
    (cause,) = store.check([*ewkt(rows, 4326), None], ewkt(sound, 4326)).causes
    assert (cause.kind, cause.features) == ("axes_swapped", 200)
    store.run(cause)
    *found, missing = (geometry for _, geometry in sorted(store.rows().items()))
    assert missing is None
    assert shapely.equals_exact(found, [*sound, rows[-1]], 1e-9).all()


def test_a_row_with_one_impossible_vertex_is_the_one_that_is_removed(store):
    line = "SRID=4326;LINESTRING(4.84 45.76, 4.84 4576)"
    (cause,) = store.check([*points(*LYON * 10), line], None).causes
    store.run(cause)
    assert (len(store.rows()), list(store.removed(cause))) == (40, [41])


def test_there_is_no_fix_for_rows_that_are_too_many_to_know_exactly(judge, monkeypatch):
    monkeypatch.setattr(groups, "MOST_BOXES", 10)
    monkeypatch.setattr(sampling, "SAMPLE_FEATURES", 40)
    (cause,) = judge([*ewkt(town(), 4326), *points((0, 0)) * 50], ewkt(town(), 4326)).causes
    assert (cause.kind, cause.features, cause.fix) == ("outliers", 50, None)


@pytest.mark.parametrize(("real", "label"), [(32618, 32619), (2263, 32118), (4326, 32618)])
def test_a_wrong_label_is_replaced_and_no_coordinate_moves(store, real, label):
    sound = town(crs=real)
    cause = store.check(ewkt(sound, label), ewkt(sound, real)).causes[0]
    store.run(cause)
    assert (store.label(), list(store.rows().values())) == (real, list(sound))


def test_the_srid_that_the_user_asks_for_wins_over_the_references(store):
    sound = town(crs=32618)
    store.run(store.check(ewkt(sound, 32619), ewkt(sound, 32618), srid=32619).causes[0])
    assert store.label() == 32619
    assert shapely.equals_exact(
        [*store.rows().values()], reproject(sound, 32618, 32619), 0.01
    ).all()


@pytest.mark.parametrize(("batch_id", "srid"), [(None, 32618), ("b1", 32619)])
def test_a_column_with_an_srid_is_retyped_only_if_all_of_it_was_judged(db, batch_id, srid):
    db.load("t", ewkt(town(crs=32618), 32619), column_type="geometry(Polygon, 32619)")
    db.load("reference", ewkt(town(crs=32618), 32618))
    options = {"table": "t", "reference_table": "reference", "batch_id": batch_id}
    fix = db.check(**options).causes[0].fix
    for _ in range(2):
        db.execute(fix)
        assert (InTable(db).label(), db.check(**options).verdict) == (srid, "pass")


def test_a_fix_does_nothing_to_a_batch_that_was_loaded_again(db):
    store, sound = InTable(db), town(crs=32118)
    in_feet = affine(sound, (1 / US_FOOT, 0, 0, 1 / US_FOOT))
    cause = store.check(ewkt(in_feet, 32118), ewkt(sound, 32118)).causes[0]
    assert "updates 120 rows" in cause.message
    db.execute("TRUNCATE t")
    db.load("t", ewkt(sound, 32118))
    assert db.execute(cause.fix).rowcount == 0


def test_only_the_rows_of_the_wrong_label_are_updated(db):
    store, sound = InTable(db), town(crs=32618)
    rows = [*ewkt(sound[:100], 32618), *ewkt(sound[100:], 32619), None]
    cause = store.check(rows, ewkt(sound, 32618)).causes[0]
    assert [db.execute(cause.fix).rowcount for _ in range(2)] == [cause.features, 0] == [20, 0]
    assert db.check(table="t").check("crs").verdict == "pass"


@pytest.mark.parametrize("names", ["a.csv", "a.shp", "a.geojson", "a.shp b.gpkg"])
def test_rows_are_sorted_out_of_other_kinds_of_file_too(names):
    rows = [*points(*LYON * 2, (0, 0)), None]
    for name in names.split():
        if name.endswith(".csv"):
            files.write_csv(Path(name), [row and row.partition(";")[2] for row in rows])
        else:
            files.write(Path(name), rows, 4326)
    reference = files.write(Path("reference.gpkg"), points(*LYON), 4326)
    InFile().run(check(names.split(), reference=reference, assume_srid=4326).causes[0])
    written = {p.stem.partition("_")[2]: len(InFile().rows(p)) for p in Path().glob("*_*.gpkg")}
    assert written == {"fixed": 9 * len(names.split()), "removed": len(names.split())}


def test_a_fix_keeps_every_value_and_reads_the_file_as_the_check_did():
    values = {"parcel": "1000/01/15", "opens": "12:30", "big": str(2**64), "name": " Müller "}
    lines = [f"{';'.join(values.values())};{y};{x}" for x, y in LYON]
    Path("in").mkdir()
    Path("in/it's.csv").write_text(
        "\n".join(["Title", ";".join([*values, "a;b"]), *lines]), "cp1252"
    )
    reference = files.write(Path("reference.gpkg"), points(*LYON), 4326)
    options = {"x_column": "a", "y_column": "b", "encoding": "cp1252", "assume_srid": 4326}
    InFile().run(check("in/it's.csv", reference=reference, **options).causes[0])
    fixed = pyogrio.read_dataframe("it_s_fixed.gpkg")
    assert fixed[list(values)].to_dict("records") == [values] * len(LYON)
    assert list(fixed.geometry) == [*shapely.points(LYON)]


def test_a_fix_is_written_outside_the_batchs_folder(monkeypatch):
    reference = files.write(Path("reference.gpkg").absolute(), points(*LYON), 4326)
    files.write(Path("in/a.gpkg"), points(*((y, x) for x, y in LYON)), 4326)
    monkeypatch.chdir("in")
    InFile().run(check(".", reference=reference).causes[0])
    assert [*Path().iterdir()] == [Path("a.gpkg")]
    assert check("../batch_fixed.gpkg", reference=reference).verdict == "pass"

"""`correct` changes the x and y that it is told to, and nothing else."""

from pathlib import Path

import pyarrow.parquet as pq
import pyogrio
import pytest
import shapely

from tests.support import files


@pytest.fixture
def corrected(cli, shared_db):
    """From WKT to WKT, by way of PostGIS, which knows curves."""

    def run(shapes, *flags):
        given = [shared_db.value("SELECT ST_AsEWKB(%s::geometry, 'XDR')", [s]) for s in shapes]
        done = cli(
            "correct",
            files.write_wkb_parquet(Path("a.parquet"), given, 4326),
            "--output",
            "b.gpkg",
            *flags,
        )
        assert done.code == 0, done.err
        with pyogrio.open_arrow("b.gpkg", use_pyarrow=True) as (_, batches):
            found = batches.read_all()["geom"].to_pylist()
        return [shared_db.value("SELECT ST_AsText(%s::bytea::geometry)", [wkb]) for wkb in found]

    return run


@pytest.mark.filterwarnings("ignore:Non closed ring")
def test_curves_heights_measures_and_faults_stay(corrected):
    shapes = {
        "CIRCULARSTRING(0 0,1 2,3 0)": "CIRCULARSTRING(10 0,12 1,10 3)",
        "POINT ZM (1 2 3 4)": "POINT ZM (12 1 3 4)",
        "LINESTRING M (1 2 7,3 4 8)": "LINESTRING M (12 1 7,14 3 8)",
        "GEOMETRYCOLLECTION(POINT(1 2),POINT EMPTY)": "GEOMETRYCOLLECTION(POINT(12 1),POINT EMPTY)",
        "POLYGON((0 0,1 1,1 0,0 1,0 0))": "POLYGON((10 0,11 1,10 1,11 0,10 0))",
        None: None,
    }
    assert corrected(shapes, "--affine", "0,1,1,0,10,0") == list(shapes.values())


def test_what_crosses_180_is_cut_there(corrected):
    shapes = [
        "POINT(190 5)",
        "POINT(170 5)",
        "LINESTRING Z (179 0 0,181 2 2)",
        "POLYGON((179 0,182 0,182 1,179 1,179 0))",
    ]
    *others, polygon = corrected(shapes, "--wrap-longitudes")
    assert others == [
        "POINT(-170 5)",
        "POINT(170 5)",
        "MULTILINESTRING Z ((179 0 0,180 1 1),(-180 1 1,-179 2 2))",
    ]
    assert shapely.from_wkt(polygon).equals(
        shapely.box(179, 0, 180, 1) | shapely.box(-180, 0, -178, 1)
    )


def test_a_row_that_is_not_finite_is_copied(cli):
    files.write_csv(Path("a.csv"), ["POINT(9 51)", "LINESTRING(9 51, inf 52)", "nonsense"])
    done = cli("correct", "a.csv", "--from-crs", 4326, "--to-crs", 25832, "--output", "b.gpkg")
    assert "Wrote 3 rows" in done.out
    assert "no geometry for 1 unreadable row" in done.out
    assert cli("correct", "b.gpkg", "--output", "c.parquet").code == 0
    assert shapely.from_wkb(pq.read_table("c.parquet")["geometry"][0].as_py()).x == pytest.approx(
        500_000
    )


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ("--output a.gpkg", "over or among the data"),
        ("--output b.csv", "must end in"),
        ("--output b.gpkg --set-aside b.gpkg --within 0,0,1,1", "a file of its own"),
        ("--output b.gpkg --set-aside c.gpkg", "goes with --within"),
        ("--output b.gpkg --affine 1,2", "takes 6 numbers"),
        ("--output b.gpkg --from-crs nonsense", "names no usable CRS"),
        ("--output b.gpkg --to-crs 3857 --within 0,0,1,1", "not selected stay in EPSG:4326"),
        ("--output b.gpkg --to-crs 25832", "cannot be reprojected to EPSG:25832"),
    ],
)
def test_what_it_refuses_leaves_no_file(cli, flags, why):
    batch = files.write(Path("a.gpkg"), ["POINT(9 510)"], 4326)
    done = cli("correct", batch, *flags.split())
    assert (done.code, why in done.err, [*Path().iterdir()]) == (2, True, [batch]), done.err

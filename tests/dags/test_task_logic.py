"""The DAGs' task logic, without Airflow."""

import os
import sys
from datetime import date
from pathlib import Path
from urllib.error import HTTPError

import geopandas
import laspy
import numpy as np
import pytest
import rasterio

from pipelines import dtm, pvdaq, samples, watershed
from spatial_health import check
from tests.support import outside
from tests.support.clouds import http_server

SETTINGS = {"slope": 0.15, "window": 18, "threshold": 0.5, "scalar": 1.2, "resolution": 1}
US_FOOT = 1200 / 3937


@pytest.fixture(autouse=True)
def _find_pdal(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("srid", "unit", "origin"),
    [(25832, 1, (500_000, 5_700_000)), (2263, US_FOOT, (1_000_000, 200_000))],
)
def test_a_dtm_has_one_metre_cells_and_no_house_whatever_the_unit(tmp_path, srid, unit, origin):
    raster = dtm.build(
        samples.write_tile(tmp_path / "tile.laz", origin=origin, srid=srid, unit=unit), SETTINGS
    )
    with rasterio.open(raster) as model:
        heights = model.read(1, masked=True) * unit
        assert (model.dtypes, model.nodata, model.res[0] * unit) == (
            ("float32",),
            -9999,
            pytest.approx(1),
        )
        assert (model.bounds.left, heights.shape) == (pytest.approx(origin[0], abs=2), (60, 60))
    assert (heights.min(), heights.max()) == pytest.approx((100, 103), abs=0.1)
    assert dtm.describe(raster)["crs"] == f"EPSG:{srid}"


@pytest.mark.slow
def test_a_tile_without_ground_is_an_error(tmp_path):
    tile = laspy.read(samples.write_tile(tmp_path / "tile.las"))
    tile.classification = np.full(len(tile), 7)
    tile.write(tmp_path / "tile.las")
    with pytest.raises(dtm.UnusableTile, match="no ground points"):
        dtm.build(tmp_path / "tile.las", SETTINGS)


@pytest.mark.slow
def test_noise_and_unnumbered_returns_leave_the_ground_as_it_is(tmp_path):
    tile = laspy.read(samples.write_tile(tmp_path / "tile.las"))
    kind = np.arange(len(tile)) % 50
    tile.z = np.where(kind < 3, tile.z - 30, tile.z)
    tile.classification = np.select([kind == 0, kind == 1], np.uint8([7, 18]), tile.classification)
    tile.withheld = (kind == 2).astype("uint8")
    tile.return_number, tile.number_of_returns = ((kind != n).astype("uint8") for n in (3, 4))
    tile.write(tmp_path / "tile.las")
    with rasterio.open(dtm.build(tmp_path / "tile.las", SETTINGS)) as model:
        heights = model.read(1, masked=True)
    assert (heights.min(), heights.max()) == pytest.approx((100, 103), abs=0.1)


@pytest.mark.slow
@outside.required
def test_a_real_tile(tmp_path):
    (tmp_path / "tile.las").write_bytes((outside.DATA / "lidar/hexbin-crop.las").read_bytes())
    assert dtm.describe(dtm.build(tmp_path / "tile.las", SETTINGS))[
        "nodata_ratio"
    ] == pytest.approx(0.40, abs=0.01)


def test_the_command_is_configurable_and_writing_nothing_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("PDAL_COMMAND", "sh -c 'echo \"$@\" > called' sh {workdir}:/work")
    with pytest.raises(RuntimeError, match="wrote no raster"):
        dtm.build(samples.write_tile(tmp_path / "tile.las"), SETTINGS)
    assert (tmp_path / "called").read_text() == f"{tmp_path}:/work pipeline pipeline.json\n"


@pytest.mark.parametrize("names", [[], ["readme.txt", "._a.las"], ["a.las", "a.LAZ"]])
def test_no_tiles_or_tiles_that_would_share_a_raster_are_an_error(names):
    with pytest.raises(dtm.UnusableTile):
        dtm.rasters_of(names)


@pytest.mark.slow
@outside.required
@pytest.mark.parametrize("off", [(0, 0), (30, 0), (-30, 0), (0, 30), (0, -30), (30, 30)])
def test_the_catchment_of_big_tujunga_also_from_beside_the_stream(tmp_path, off):
    outlet = 376778.66 + off[0], 3793082.83 + off[1]
    facts = watershed.delineate(
        outside.DATA / "dem/bigtujunga.tif", "0180", outlet, 3, tmp_path / "c.gpkg"
    )
    assert facts == {"area_km2": pytest.approx(323.4, rel=0.01), "touches_edge": False}
    assert check("c.gpkg", srid=32611).verdict == "pass"


@pytest.mark.parametrize(
    "text",
    [
        "huc_id,outlet_x,outlet_y\n0180,376778.66,3793082.83\n",
        "\ufeffBasins für 2026\r\nName;HUC ID;Outlet X;Outlet Y\r\n\r\nTujunga;0180;376778,66;3.793.082,83\r\n;;;\r\n",
    ],
)
def test_a_basin_manifest_keeps_leading_zeros(text):
    assert watershed.read_manifest(text.encode()) == [
        {"huc_id": "0180", "outlet": [376778.66, 3793082.83]}
    ]


@pytest.mark.parametrize("rows", ["", "../x,1,2", "a,1,2\na,3,4", "a,,2", "a,nan,2", "a,1,5,2,5"])
def test_a_bad_basin_manifest_is_refused(rows):
    with pytest.raises(watershed.UnusableBasin):
        watershed.read_manifest(f"huc_id,outlet_x,outlet_y\n{rows}".encode())


def test_the_path_of_a_day_is_padded_only_in_its_file_name():
    assert (
        pvdaq.day_path(10, date(2015, 1, 2))
        == "pvdata/system_id=10/year=2015/month=1/day=2/system_10__date_2015_01_02.csv"
    )


def test_a_missing_day_is_none_and_an_error_page_is_never_data():
    answers = {
        "/missing": (404, b"<Error/>"),
        "/down": (503, b"measured_on\n"),
        "/page": (200, b"<html>measured_on</html>"),
        "/blank": (200, b""),
    }
    with http_server(lambda _, path, __: answers[path]) as url:
        assert pvdaq.fetch_csv(f"{url}/missing", "measured_on") is None
        for path, error in (("down", HTTPError), ("page", OSError), ("blank", OSError)):
            with pytest.raises(error):
                pvdaq.fetch_csv(f"{url}/{path}", "measured_on")


@pytest.mark.parametrize("kind", ["folder", "bucket", "web server"])
def test_a_missing_day_is_skipped_but_a_system_without_days_is_an_error(tmp_path, kind):
    day = tmp_path / pvdaq.day_path(1, date(2015, 1, 2))
    day.parent.mkdir(parents=True)
    day.write_text("measured_on\n")

    def answer(_, path, __):
        if path.startswith("/?") and kind == "bucket":
            keys = b"<Key>a</Key>" if "system_id%3D1%2F" in path else b""
            return 200, b"<ListBucketResult>%s</ListBucketResult>" % keys
        return (200, day.read_bytes()) if Path(f"{tmp_path}{path}") == day else (404, b"")

    with http_server(answer) as url:
        source = f"file://{tmp_path}" if kind == "folder" else url
        assert pvdaq.fetch_day(source, 1, date(2015, 1, 2)) == b"measured_on\n"
        assert pvdaq.fetch_day(source, 1, date(2015, 1, 9)) is None
        with pytest.raises(pvdaq.UnusableSystem, match="system 2 has no day files"):
            pvdaq.fetch_day(source, 2, date(2015, 1, 2))


@outside.required
@pytest.mark.parametrize(("system", "causes"), [(1278, []), (1332, []), (1416, ["sign_flipped"])])
def test_real_systems(tmp_path, system, causes):
    catalogue, readings = (
        next((outside.DATA / "pvdaq").glob(name)).read_bytes()
        for name in ("systems_*", "system_1278*")
    )
    pvdaq.to_geoparquet(readings, pvdaq.locate(catalogue, system), tmp_path / "day.parquet")
    Path("area.geojson").write_bytes(pvdaq.service_area([-170, 17, -64, 72]))
    report = check("day.parquet", reference="area.geojson", load="incremental", srid=4326)
    assert (report.verdict, [cause.kind for cause in report.causes]) == (
        "skip" if causes else "pass",
        causes,
    )
    rows = geopandas.read_parquet("day.parquet")
    assert (len(rows), list(rows.iloc[0, :3])) == (
        24 * 26,
        ["2015-01-02 00:00:00", "ac_power__3081", -300],
    )


@pytest.mark.parametrize("rows", ["2,1,1", "1,,", "1,1,1\n1,2,2"])
def test_a_system_without_one_clear_location_is_refused(rows):
    with pytest.raises(pvdaq.UnusableSystem):
        pvdaq.locate(f"system_id,latitude,longitude\n{rows}".encode(), 1)

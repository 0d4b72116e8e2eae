"""Rasters and point clouds."""

import os
import struct
import sys
from pathlib import Path

import laspy
import numpy as np
import pyogrio
import pyproj
import pytest
import rasterio

from pipelines.samples import write_tile
from spatial_health import ConfigError, CouldNotCheck, check
from spatial_health.sources import raster
from spatial_health.sources.pointcloud import las, las_crs
from tests.support import files, outside
from tests.support.geometries import parcels
from tests.support.rasters import HILLS, write_raster


def with_corner(value, size=20, values=HILLS):
    changed = values.copy()
    changed[-size:, -size:] = value
    return changed


def reasons(report):
    return list(report.check("validity").counts)


@pytest.fixture(autouse=True)
def _small_windows(monkeypatch):
    monkeypatch.setattr(raster, "_WINDOW_VALUES", 10_000)
    monkeypatch.setattr(las, "_CHUNK_BYTES", 50_000)


@pytest.mark.parametrize(
    ("values", "options", "found"),
    [
        (HILLS, {"driver": "COG"}, []),
        (with_corner(-9999, 220), {"nodata": -9999}, []),
        (with_corner(np.nan), {"nodata": np.nan}, []),
        (with_corner(-9999, values=HILLS * -12), {}, []),  # a trench is that deep
        (with_corner(65535, 2, HILLS.astype("uint16")), {}, []),  # a few saturated pixels
        (np.stack([HILLS, HILLS * 0]), {}, []),
        (HILLS * 0 - 9999, {"nodata": -9999}, ["all nodata"]),
        (with_corner(-9999, 1), {}, ["undeclared nodata"]),
        (with_corner(-9999), {"nodata": -32768}, ["undeclared nodata"]),
        (with_corner(np.nan), {"nodata": -9999}, ["undeclared nodata"]),
        (with_corner(-3.4028235e38), {}, ["undeclared nodata"]),
        (with_corner(-32768, values=HILLS.astype("int16")), {}, ["undeclared nodata"]),
        (HILLS * 0 - 9999, {}, ["undeclared nodata"]),
        (HILLS * 0, {}, ["flat"]),
        (with_corner(-9999, values=HILLS * 0 + 5), {"nodata": -9999}, ["flat"]),
    ],
)
def test_what_a_raster_contains(values, options, found):
    report = check(write_raster("a.tif", values, **options))
    assert (reasons(report), report.verdict) == (found, "skip" if found else "pass")


def test_the_share_of_nodata_can_be_limited():
    path = write_raster("a.tif", with_corner(-9999, 150), nodata=-9999)
    assert (
        check(path, thresholds={"max_nodata_ratio": 0.25}).metrics["gis.spatial.nodata_ratio"]
        == 0.25
    )
    assert [
        check(path, thresholds={"max_nodata_ratio": limit}).verdict for limit in (0.25, 0.24)
    ] == ["pass", "skip"]


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["site",UNIT["metre",1]]'])
def test_a_raster_needs_a_usable_crs(crs):
    path = write_raster("a.tif", crs=crs)
    assert (check(path).verdict, check(path, assume_srid=25832).verdict) == ("fail", "pass")


def overviewed():
    with rasterio.open(write_raster("a.tif"), "r+") as file:
        file.build_overviews([2])
    return Path("a.tif")


WHOLE_FILES = {
    "strips": lambda: write_raster("a.tif"),
    "cog": lambda: write_raster("a.tif", driver="COG", blocksize=128),
    "overviews at the end": overviewed,
    "las": lambda: write_tile(Path("a.las")),
    "laz": lambda: write_tile(Path("a.laz")),
}


@pytest.mark.parametrize("keep", [0.99, 0.8, 0.5, 0.001, 0])
@pytest.mark.parametrize("kind", WHOLE_FILES)
def test_a_truncated_tile_never_passes(kind, keep):
    path = WHOLE_FILES[kind]()
    assert check(path).verdict == "pass"
    os.truncate(path, int(path.stat().st_size * keep))
    try:
        report = check(path, on_breach={"validity": "warn"})
        outcome = report.why
    except CouldNotCheck as error:
        outcome = str(error)
    assert "truncated or corrupt" in outcome or "does not open" in outcome


def test_a_las_file_cut_between_points():
    path = write_tile(Path("a.las"))
    os.truncate(path, path.stat().st_size - 30 * 100)
    assert "has 8,900 of the 9,000 points" in check(path).why


def patch(path, offset, layout, *values):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(struct.pack(layout, *values))


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize(
    ("change", "found"),
    [
        ((247, "<Q", 8000), "wrong header count"),
        ((247, "<Q", 0), "wrong header count"),
        ((179, "<d", 500_100), "wrong header bounds"),
    ],
)
def test_a_header_that_the_points_contradict(name, change, found):
    path = write_tile(Path(name))
    patch(path, *change)
    report = check(path)
    assert reasons(report) == [found]
    bounds = report.to_dict()["bounds"]
    if change[2] == 0:  # no point is read, so nothing is placed
        assert bounds is None
    else:  # those of the points, and not the header's
        assert bounds[2] == pytest.approx(500_060, abs=1)


def test_no_points_and_flat_heights():
    tile = laspy.read(write_tile(Path("good.las")))
    tile.z = np.zeros(len(tile))
    tile.write("flat.las")
    tile.points = tile.points[:0]
    tile.write("none.las")
    assert (reasons(check("flat.las")), check("none.las").verdict) == (["flat Z"], "fail")
    report = check(["good.las", "none.las"])
    assert (report.verdict, report.features, report.check("validity").offenders[0].id) == (
        "skip",
        9000,
        "none.las",
    )


def with_keys(keys, doubles=()):
    tile = laspy.read(write_tile(Path("keys.las"), srid=None))
    entries = [
        (1, 1, 0, len(keys)),
        *(
            (key, *(value if isinstance(value, tuple) else (0, 1, value)))
            for key, value in keys.items()
        ),
    ]
    records = {
        34735: b"".join(struct.pack("<4H", *entry) for entry in entries),
        34736: struct.pack(f"<{len(doubles)}d", *doubles),
    }
    tile.header.vlrs.extend(
        laspy.VLR("LASF_Projection", number, record_data=data) for number, data in records.items()
    )
    tile.write("keys.las")
    return "keys.las"


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({1024: 1, 3072: 25832, 3076: 9001, 4099: 9003}, "pass"),  # heights in feet are no conflict
        ({1024: 1, 3072: 25832, 3076: 9003}, "fail"),
        ({1024: 1, 3072: 25832, 4096: 5703, 4099: 9003}, "pass"),
        ({1024: 1, 2048: 4258}, "fail"),  # projected, but in what?
    ],
)
def test_the_unit_keys_are_compared_with_the_crs(keys, verdict):
    assert check(with_keys(keys)).verdict == verdict


def test_a_crs_that_is_defined_by_keys_alone():
    parameters = {
        3080: (34736, 1, 0),
        3081: (34736, 1, 1),
        3082: (34736, 1, 2),
        3083: (34736, 1, 1),
        3092: (34736, 1, 3),
    }
    path = with_keys(
        {1024: 1, 2048: 4258, 3072: 32767, 3074: 32767, 3075: 1, 3076: 9001, **parameters},
        (9, 0, 500_000, 0.9996),
    )
    assert check(path, srid=25832).verdict == "pass"


def write_either(name, x=500_000, srid=25832):
    if name.endswith(".tif"):
        return write_raster(name, HILLS[:60, :60], x, pyproj.CRS(srid).to_wkt())
    return write_tile(Path(name), origin=(x, 5_700_000), srid=srid)


@pytest.mark.parametrize("suffix", [".tif", ".laz"])
def test_in_a_folder_the_odd_tile_is_named(suffix):
    for number in range(30):  # a corridor, far longer than the gap that is allowed
        write_either(f"in/{number}{suffix}", 500_000 + 60 * number)
    assert check("in", reference="in").verdict == "pass"

    write_either(f"in/far{suffix}", 520_000)
    report = check("in", report="report.html", offenders="bad.gpkg")
    assert (report.verdict, f"far{suffix} lies 18.3 km from" in report.why) == ("skip", True)
    assert list(pyogrio.read_dataframe("bad.gpkg", layer="offenders")["source_id"]) == [
        f"far{suffix}"
    ]
    assert check("in", thresholds={"max_tile_gap": 500}).verdict == "pass"

    write_either(f"in/far{suffix}", srid=25833)
    report = check("in")
    assert (report.verdict, f"far{suffix}" in report.why) == ("fail", True)


def test_a_tile_is_compared_with_a_vector_reference_and_diagnosed():
    area = files.write(Path("area.gpkg"), parcels(100))
    assert check(write_either("a.laz"), reference=area, load="incremental").verdict == "pass"
    assert (
        check(write_either("b.laz", 700_000), reference=area, load="incremental").verdict == "skip"
    )


def test_a_release_does_not_cover_changed_pixels(gate):
    def verdict(values):
        return check(write_raster("a.tif", values), ledger=gate.url, batch_id="b1").verdict

    verdict(HILLS * 0)
    gate.release("b1")
    assert (verdict(HILLS * 0), verdict(HILLS * 0 + 1)) == ("pass", "skip")


def test_kinds_of_data_are_not_mixed():
    write_either("in/a.tif")
    files.write(Path("in/index.gpkg"), parcels(1))
    with pytest.raises(ConfigError, match="different kinds"):
        check("in")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    path = write_raster("a.tif")
    monkeypatch.delitem(sys.modules, raster.__name__)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(ConfigError, match=r"pip install 'spatial-health\[raster\]'"):
        check(path)


@outside.required
@pytest.mark.parametrize(
    ("name", "features", "why"),
    [
        ("lidar/hexbin-crop.las", 38_367, ""),
        ("lidar/las_with_several_extra_byte_bloc.laz", 697_721, ""),
        ("lidar/autzen_trim.laz", 110_000, ""),
        ("lidar/4_6_crop.las", 23_875, ""),
        ("lidar/mvk-thin.las", 6280, "unit conflict"),
        ("lidar/sample_c.las", 14_408, "no CRS"),
        ("lidar/warsaw_small.las", 3000, "no CRS"),
        ("dem/bigtujunga.tif", 1, ""),
        ("dem/whitebox_DEM.tif", 1, "neither geographic nor projected"),
    ],
)
def test_real_tiles(name, features, why):
    report = check(outside.DATA / name)
    assert (report.features, report.verdict, why in report.why) == (
        features,
        "fail" if why else "pass",
        True,
    )


@outside.required
def test_real_keys_give_the_crs_that_the_wkt_beside_them_does():
    with laspy.open(outside.DATA / "lidar/autzen_trim.laz") as file:
        by_wkt = pyproj.CRS(las_crs.read(file.header).crs.definition)
        file.header.vlrs[:] = [record for record in file.header.vlrs if record.record_id != 2112]
        by_keys = pyproj.CRS(las_crs.read(file.header).crs.definition)
    moved = pyproj.Transformer.from_crs(by_keys, by_wkt, always_xy=True).transform(636_000, 849_000)
    assert moved == pytest.approx((636_000, 849_000), abs=0.01)


@pytest.mark.parametrize(("overhang", "verdict"), [(0.5, "pass"), (1.5, "fail")])
def test_a_grid_may_hang_over_the_edge_of_the_world_by_half_a_pixel(overhang, verdict):
    with rasterio.open(write_raster("a.tif", HILLS[:9, :9], crs="EPSG:4326"), "r+") as file:
        file.transform = rasterio.Affine(1, 0, -180 - overhang, 0, -1, 90 + overhang)
    assert check("a.tif").verdict == verdict


def test_a_mask_beside_a_raster_hides_its_pixels():
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(write_raster("a.tif"), "r+") as file,
    ):
        file.write_mask(with_corner(0, 150) > 0)
    assert check("a.tif").metrics["gis.spatial.nodata_ratio"] == 0.25
    os.truncate("a.tif.msk", 0)
    assert "has a mask" in check("a.tif").why


@pytest.mark.parametrize(("bands", "kind"), [(2, "float32"), (3, "uint16"), (5, "uint16")])
def test_any_alpha_band_hides_pixels(bands, kind):
    values = np.stack([*[HILLS] * (bands - 1), HILLS * 0]).astype(kind)
    with rasterio.open(write_raster("a.tif", values), "r+") as file:
        file.colorinterp = [*file.colorinterp[:-1], rasterio.enums.ColorInterp.alpha]
    assert reasons(check("a.tif")) == ["all nodata"]


def test_complex_integers():
    grid = {
        "count": 1,
        "height": 300,
        "width": 300,
        "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 57e5),
    }
    with rasterio.open("a.tif", "w", dtype="complex_int16", crs="EPSG:25832", **grid) as file:
        file.write(HILLS * (1 + 1j), 1)
    assert check("a.tif").verdict == "pass"


@pytest.mark.parametrize(
    ("record", "keys", "wkt_bit", "srid"),
    [
        (("LASF_Projection", 2112), {1024: 1, 3072: 25833}, False, 25833),
        (("LASF_Projection", 2112), {1024: 1, 3072: 2263, 3076: 9003}, True, 25832),
        (("LASF_Projection", 2112), {}, False, 25832),
        (("LASF_Projection", 4224), {}, True, 25832),
        (("liblas", 2112), {}, False, 25832),
        (("PDAL", 4225), {}, True, 25832),
    ],
)
def test_which_record_of_a_las_file_gives_its_crs(record, keys, wkt_bit, srid):
    tile = laspy.convert(laspy.read(with_keys(keys)), point_format_id=1)
    crs = pyproj.CRS(25832)
    text = crs.to_json() if record[0] == "PDAL" else crs.to_wkt()
    tile.header.vlrs.append(laspy.VLR(*record, record_data=text.encode()))
    tile.header.global_encoding.value = 16 * wkt_bit
    tile.write("a.las")
    assert check("a.las").to_dict()["crs"] == f"EPSG:{srid}"


def test_the_unit_key_gives_the_unit_of_heights():
    report = check(with_keys({1024: 1, 3072: 25832, 4096: 5703, 4099: 9003}))
    assert report.profile.tiles[0].traits["height unit"] == "foot"


def test_a_laz_file_that_promises_a_billion_chunks_is_refused():
    content = write_tile(Path("a.laz")).read_bytes()
    (table,) = struct.unpack_from("<q", content, *struct.unpack_from("<I", content, 96))
    patch(Path("a.laz"), table + 4, "<I", 10**9)
    with pytest.raises(ConfigError, match="more than it has room for"):
        check("a.laz")


@pytest.mark.parametrize("offset", [100, 243])
def test_a_header_that_promises_a_billion_records_is_refused(offset):
    patch(write_tile(Path("a.las")), offset, "<I", 10**9)
    with pytest.raises(ConfigError, match="more than it has room for"):
        check("a.las")

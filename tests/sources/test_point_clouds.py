"""What only LAS and LAZ files have."""

import os
import struct
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest

from pipelines.samples import write_tile
from spatial_health import ConfigError, check
from spatial_health.sources.pointcloud import las, las_crs
from tests.support import outside
from tests.support.rasters import reasons


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(las, "_CHUNK_BYTES", 50_000)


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


@outside.required
def test_real_keys_give_the_crs_that_the_wkt_beside_them_does():
    with laspy.open(outside.DATA / "lidar/autzen_trim.laz") as file:
        by_wkt = pyproj.CRS(las_crs.read(file.header).crs.definition)
        file.header.vlrs[:] = [record for record in file.header.vlrs if record.record_id != 2112]
        by_keys = pyproj.CRS(las_crs.read(file.header).crs.definition)
    moved = pyproj.Transformer.from_crs(by_keys, by_wkt, always_xy=True).transform(636_000, 849_000)
    assert moved == pytest.approx((636_000, 849_000), abs=0.01)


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


@pytest.mark.parametrize("keys", [{}, {4099: 9001}])
def test_heights_keep_their_unit_under_assume_srid(keys):
    reference = Path(with_keys(keys)).rename("before.las")
    assert check(with_keys({4099: 9001}), reference=reference, assume_srid=25832).verdict == "pass"
    report = check(with_keys({4099: 9003}), reference=reference, assume_srid=25832)
    assert "the height unit foot, not metre" in report.why

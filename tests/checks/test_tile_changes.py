"""A tile against the earlier one at its place."""

import json
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import laspy
import numpy as np
import pytest
import rasterio

from pipelines.samples import write_tile
from spatial_health import check
from spatial_health.checks import signals
from spatial_health.ledger import decisions
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.migrations import format_5
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.sources import raster
from spatial_health.sources.reading import Reading, ReadOptions
from tests.support import outside
from tests.support.rasters import terrain, write_raster

LAND, NODATA = terrain(), -9999
COVER = np.array([40, 10, 80, 30], "uint8")[np.digitize(LAND, [270, 300, 340])]
COAST = np.maximum(LAND - 290, 0)
BANDS = np.stack([terrain(seed) for seed in range(6)])


def write(name, values, **options):
    if values.dtype.kind == "f":
        values, options = values.astype("float32"), {"nodata": NODATA} | options
    return write_raster(name, values, **options)


def against(now, then=LAND, **options):
    return check(write("now.tif", now), reference=write("then.tif", then), **options)


def wiped(values, share, value):
    return np.where(np.arange(values.shape[-1]) < share * values.shape[-1], value, values)


def resurveyed(values, seed=1):
    values = values + np.random.default_rng(seed).normal(0.1, 0.5, values.shape)
    values[..., 10:28, 20:44] -= 20
    return values


def packed(values, scale, offset):
    return ((values - offset) / scale).round().astype("int16")


def in_band(number, spoil):
    return np.stack([spoil(own) if n == number else own for n, own in enumerate(BANDS, 1)])


DAMAGE = {
    "about 3.27 times the earlier": (resurveyed(LAND) / 0.3048, LAND),
    "is 0.305 times what it was": (COAST * 0.3048, COAST),
    "is 100 times what it was": (LAND * 100, LAND),
    "inverted": (300 - resurveyed(LAND), LAND - 300),
    "a linear function": ((LAND - 280) / 5 * 1.8 + 32, (LAND - 280) / 5),
    "times the spread": ((terrain(1) - 300) / 100 + 300, LAND),
    "has values from -": (terrain(1) / 10 - 30, LAND / 10 + 243),
    "to 5000, but the earlier": (np.where(LAND.max() == LAND, 5000, LAND), LAND),
    "is now 0 in about 91%": (wiped(LAND, 0.9, 0), LAND),
    "merged into one in about 50%": (wiped(LAND, 0.5, 255), LAND),
    "merged into one": (wiped(COAST, 0.5, 0), COAST),
    "about 95% nodata": (wiped(LAND, 0.95, NODATA), LAND),
    "against 50% in the earlier tile": (wiped(LAND, 0.9, NODATA), wiped(LAND, 0.5, NODATA)),
    "upside down": (resurveyed(LAND)[::-1] + 5, LAND),
    "mirrored east to west": (wiped(LAND, 0.3, NODATA)[:, ::-1], wiped(LAND, 0.3, NODATA)),
    "rotated by 180°": (COVER[::-1, ::-1], COVER),
    "east and west halves swapped": (np.roll(LAND, 60, axis=1), LAND),
    "rows and columns swapped": (LAND[:, :90].T, LAND[:, :90]),
    "in band 3 about 100% nodata": (in_band(3, lambda own: own * 0 + NODATA), BANDS),
    "band 6 never had a 0": (in_band(6, lambda own: own * 0), BANDS),
    "band 5 is 2 times": (in_band(5, lambda own: own * 2), BANDS),
    "in band 1 the values that band 3 had": (BANDS[2::-1], BANDS[:3]),
    "class 30 in 0% of its data": (np.where(COVER == 30, 80, COVER), COVER),
    "in band 2 the values that band 1 had": (BANDS[[0, 0]], BANDS[:2]),
    "linear function of its earlier values in about 100%": (LAND + 47, LAND),
    "no longer similar": (LAND.T.reshape(LAND.shape)[:, ::-1].T.reshape(LAND.shape), LAND),
    "merged into one in about 8%": (np.minimum(resurveyed(LAND), np.quantile(LAND, 0.9)), LAND),
    "has lost its last digits": ((LAND / 20).round(), LAND / 20),
    "far fewer distinct values": (LAND.round(-1) + 0.5, LAND),
    "nulls replaced by a placeholder": (wiped(LAND, 0.1, 0), wiped(LAND, 0.1, NODATA)),
    "has been recoded": (np.where(np.isin(COVER, (10, 40)), 50 - COVER, COVER), COVER),
    "is -1 times what it was": (abs(LAND - 300), LAND - 300),
}
GOOD = {
    "identical": (LAND, LAND),
    "resurveyed": (resurveyed(BANDS), BANDS),
    "with a small void": (wiped(LAND, 0.05, NODATA), LAND),
    "with its voids filled": (LAND, wiped(LAND, 0.6, NODATA)),
    "another day's weather": (terrain(1) + 40, LAND),
    "a lake at another level": (np.maximum(LAND, 293), np.maximum(LAND, 290)),
    "a class that grew": (np.where(wiped(COVER, 0.4, 10) == 10, 10, COVER), COVER),
    "whole metres, a little higher": (
        (LAND / 20 + 0.7).astype("int16"),
        (LAND / 20).astype("int16"),
    ),
    "a burnt part of one class": (np.where(wiped(COVER, 0.5, 0) == 30, 90, COVER), COVER),
    "slightly lower": (LAND - 1, LAND),
    "a nearly dry day": (np.maximum(terrain(1) - 325, 0) / 4, np.maximum(LAND - 300, 0)),
    "a quarry": (LAND - wiped(LAND * 0, 0.1, 20), LAND),
    "rain that moved on": (np.maximum(terrain(1) - 310, 0) / 50, np.maximum(LAND - 310, 0) / 50),
    "symmetrical": (resurveyed(LAND + LAND[::-1]), LAND + LAND[::-1]),
    "of two pixels": (LAND[:1, :2] + 0.1, LAND[:1, :2]),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_held_with_its_cause(cause):
    report = against(*DAMAGE[cause])
    assert report.verdict == "skip"
    assert [offender.id for offender in report.check("consistency").offenders] == ["now.tif"]
    assert [(c.kind, cause in c.message) for c in report.causes] == [("odd_tile", True)]


@pytest.mark.parametrize("edition", GOOD)
def test_good_editions_pass(edition):
    report = against(*GOOD[edition])
    assert (report.verdict, report.check("consistency").verdict) == ("pass", "pass")


def test_how_a_raster_is_stored_changes_none_of_its_facts(monkeypatch):
    def bands(path):
        (tile,) = raster.read(Reading(Path(path), str(path), ReadOptions()))
        return tile.bands, tile.cells

    values = wiped(BANDS, 0.2, NODATA)
    plain = bands(write("plain.tif", values))
    monkeypatch.setattr(raster, "_WINDOW_VALUES", 2000)
    tiled = {"tiled": True, "blockxsize": 16, "blockysize": 16, "compress": "deflate"}
    assert bands(write("tiled.tif", values, **tiled)) == plain
    with rasterio.open(write("from_south.tif", values[:, ::-1]), "r+") as file:
        file.transform = rasterio.Affine(1, 0, 500_000, 0, 1, 5_700_000 - 90)
    assert bands("from_south.tif") == plain


def mosaic(folder, **own):
    for n in range(5):
        values, options = own.get(f"t{n}", (terrain(n), {}))
        write(f"{folder}/t{n}.tif", values, x=500_000 + 120 * n, **options)
    return folder


def test_a_tile_may_be_packed_anew():
    repacked = packed(terrain(2), 0.01, 100), {"packing": (0.01, 100), "nodata": -32768}
    assert check(mosaic("now", t2=repacked), reference=mosaic("then")).why == ""


def test_every_offending_tile_is_named():
    now = mosaic("now", t1=(terrain(3), {}), t3=(terrain(1), {}), t4=(terrain(4) * 2, {}))
    result = check(now, reference=mosaic("then")).check("consistency")
    assert [offender.id for offender in result.offenders] == ["t1.tif", "t3.tif", "t4.tif"]
    assert "t1.tif has the values that t3.tif had" in result.message


def test_files_that_share_a_place_are_paired_by_name():
    for folder, day in (("then", "2025-01-01"), ("now", "2025-01-02")):
        write(f"{folder}/height_{day}.tif", LAND)
        write(f"{folder}/slope_{day}.tif", terrain(1) / 50)
    assert check("now", reference="then").why == ""
    write("now/slope_2025-01-02.tif", LAND)
    assert "slope_2025-01-02.tif has values about" in check("now", reference="then").why


@pytest.mark.parametrize(
    ("packing", "cause"),
    [((0.01, 200), "lost its scale of 0.01 and offset of 200"), ((1, 50), "lost its offset of 50")],
)
def test_a_file_that_loses_its_scale_is_new_data_to_the_ledger(packing, cause):
    stored = packed(LAND, *packing)
    assert check(write("a.tif", stored, packing=packing), ledger="runs.db").why == ""
    assert cause in check(write("a.tif", stored), ledger="runs.db").why


@pytest.mark.parametrize("packing", [(np.nan, 0), (0, 0), (1e300, 0), (-1, np.inf)])
def test_a_senseless_scale_is_held(packing):
    stored = packed(LAND, 1, 0)
    check(write("a.tif", stored), ledger="runs.db")
    assert check(write("a.tif", stored, packing=packing), ledger="runs.db").verdict == "skip"


@pytest.mark.parametrize(
    ("cause", "limit"),
    [
        ("is 0.305 times what it was", {"max_tile_scale_factor": 4}),
        ("has values from -", {"max_value_excess": 100}),
        ("about 95% nodata", {"max_nodata_excess": 0.96}),
        ("about 95% nodata", {"max_nodata_ratio": 0.96}),
        ("upside down", {"max_tile_rearranged_factor": 100}),
        ("merged into one in about 50%", {"max_tile_one_value_ratio": 0.6}),
        ("class 30 in 0% of its data", {"max_tile_class_lost_ratio": 1}),
    ],
)
def test_a_limit_that_is_set_wins(cause, limit):
    assert against(*DAMAGE[cause], thresholds=limit).why == ""


def cloud(name, seed, **changes):
    """A new survey of the same ground, with noise points."""
    chance = np.random.default_rng(seed)
    points = laspy.read(write_tile(Path(name)))
    x, y = chance.uniform(0, 60, (2, len(points)))
    points.x, points.y = 500_000 + x, 5_700_000 + y
    classes = chance.choice([1, 2, 5, 6, 7], len(x), p=[0.1, 0.6, 0.24, 0.05, 0.01])
    above = np.select([classes == 5, classes == 7], [chance.uniform(2, 9, len(x)), 900 * seed])
    points.z = LAND[y.astype(int), x.astype(int)] - 230 + above
    points.classification, points.intensity = classes, chance.integers(1, 256, len(x))
    for field, change in changes.items():
        setattr(points, field, change(np.asarray(getattr(points, field))))
    points.write(name)
    return name


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, ""),
        (
            {
                "classification": lambda own: np.where(np.isin(own, (1, 7)), 2, own),
                "z": lambda z: z.clip(max=200),
            },
            "",
        ),
        ({"classification": lambda own: own * 0}, "only class 0, so class"),
        ({"classification": lambda own: np.where(own == 6, 1, own)}, "class 6 in 0% of its points"),
        ({"z": lambda z: z / 0.3048}, "values about 3.2"),
        ({"z": lambda z: z + 1000}, "values from 1"),
        ({"z": lambda z: z * (np.arange(len(z)) % 10 == 0)}, "z never had a 0 before"),
        ({"intensity": lambda own: own * 0}, "intensity never had a 0 before"),
        ({"intensity": lambda own: own * 256}, "in intensity values about 25"),
        ({"x": lambda x: 1_000_060 - x}, "mirrored east to west"),
    ],
)
def test_a_point_cloud(changes, cause):
    report = check(cloud("now.las", 1, **changes), reference=cloud("then.laz", 0))
    assert (report.verdict, cause in report.why) == ("skip" if cause else "pass", True)


@outside.required
@pytest.mark.parametrize(
    "case",
    [case for case in outside.cases("subtle/cases.json") if case["kind"] == "tiles"],
    ids=lambda case: case["name"],
)
def test_subtle_faults(cli, monkeypatch, case):
    monkeypatch.chdir(outside.DATA / "subtle")
    report = cli("check", *case["args"], "--format", "json").json
    assert report["verdict"] in case["right"]
    assert [cause["kind"] for cause in report["causes"]] == ["odd_tile"]


class Dataset:
    def __init__(self, **options):
        self.batches, self.options = 0, {"ledger": "runs.db", "diagnose": False} | options

    def judge(self, values, *, release=False, **stored):
        self.batches += 1
        path = write("a.tif", values, **stored)
        report = check(path, batch_id=self.batches, **self.options)
        if release and report.verdict == "skip":
            with Ledger.at("runs.db").writing() as sql:
                decisions.release(
                    sql, dataset=None, batch_id=str(self.batches), by="t", reason="real"
                )
            assert check(path, batch_id=self.batches, **self.options).verdict == "pass"
        return report.check("consistency").verdict


def noisy(values, size):
    """So that the values follow no exact formula."""
    return values * np.random.default_rng(round(size * 6)).normal(1, 0.005, values.shape)


def thinned(size):
    """Less and less of one class is left."""
    lost = np.random.default_rng(0).random(COVER.shape) > 0.15**size
    return np.where((COVER == 80) & lost, 10, COVER)


def blended(size):
    """Some pixels have codes between the classes, and other codes for each `size`."""
    draws = np.random.default_rng(0).random(COVER.shape)
    between = np.where(draws * 1000 % 1 < 0.5, 20 + size, 60 + size).astype("uint8")
    return np.where(draws < 0.008 * bool(size), between, COVER)


# By the number that each breaches. A fault of size 1 is held, and each further 1 is as much again.
GROWING = {
    "tile_rescaled_factor": lambda size: noisy(LAND - 300, size) * 1.6**size,
    "tile_data_lost_ratio": lambda size: wiped(LAND, 1 - 0.8**size, NODATA),
    "tile_one_value_ratio": lambda size: wiped(LAND, 1 - 0.75**size, 300),
    "tile_class_lost_ratio": thinned,
    "tile_shift_factor": lambda size: noisy(LAND, size) + 1.7 * np.ptp(LAND) * size,
}
SUDDEN = {
    "tile_class_new_ratio": blended,
    "tile_damaged_ratio": lambda size: LAND * 1.3**size,
    "tile_rearranged_factor": lambda size: LAND[:: (-1) ** size],
    "tile_spike_factor": lambda size: np.where(LAND.max() == LAND, 300 + 100 * 7**size, LAND),
    "tile_spread_factor": lambda size: (terrain(size) - 300) / 20**size,
}


def test_every_learned_limit_has_a_fault():
    assert {*GROWING, *SUDDEN} == signals.OF_TILES.keys()


@pytest.mark.parametrize("name", GROWING | SUDDEN)
def test_one_release_changes_no_limit_and_two_of_a_kind_do(name):
    dataset, fault = Dataset(), (GROWING | SUDDEN)[name]
    verdicts = [dataset.judge(fault(size), release=True) for size in (0,) * 6 + (1, 2, 3)]
    assert verdicts[1:] == ["pass"] * 5 + ["skip", "skip", "pass"]


@pytest.mark.parametrize(
    ("name", "load"),
    [*((name, "snapshot") for name in GROWING), ("tile_rescaled_factor", "incremental")],
)
def test_a_fault_that_comes_in_steps_is_held_before_it_is_twice_as_large(name, load):
    dataset = Dataset(load=load, on_breach={"change": "warn"})
    for _ in range(6):
        dataset.judge(GROWING[name](0))
    verdicts = (dataset.judge(GROWING[name](step / 6)) for step in range(1, 12))
    assert next(verdicts) == "pass"
    assert "skip" in verdicts


def test_weather_is_learned_and_another_unit_is_still_held():
    dataset, chance = Dataset(), np.random.default_rng(0)

    def day(swing):
        return 250 + terrain(chance.integers(1000)) / 10 + swing

    # The last swings would be held in a dataset without this history.
    swings = [0, 12, -4, 10, -8, 9, -10, 18, -20, 22]
    assert {dataset.judge(day(swing)) for swing in swings} == {None, "pass"}
    assert against(day(22), day(-20)).verdict == "skip"
    assert dataset.judge(day(0) - 273.15) == "skip"


def as_in_format_2():
    """Leaves the tiles as the migration makes those of formats 1 and 2, which had no bands."""
    with closing(sqlite3.connect("runs.db")) as ledger, ledger:
        for row, text in ledger.execute("SELECT rowid, profile FROM layer_profiles").fetchall():
            profile = json.loads(text)
            for tile in profile["states"]["tiles"]["tiles"]:
                del tile["bands"]
            profile = format_5.upgraded_profile(profile, has_edition=True)
            ledger.execute(
                "UPDATE layer_profiles SET profile = ? WHERE rowid = ?", (json.dumps(profile), row)
            )


def test_tiles_of_an_older_ledger_still_hold_gross_changes():
    dataset = Dataset()
    dataset.judge(LAND)
    as_in_format_2()
    editions = LAND / 100 + 30_000, wiped(LAND, 0.9, NODATA), LAND + 1
    assert [dataset.judge(own) for own in editions] == ["skip", "skip", "pass"]


def test_pixels_are_stored_only_in_the_kept_edition(cli):
    dataset = Dataset(dataset="dem")
    dataset.judge(LAND)
    with closing(sqlite3.connect("runs.db")) as ledger:
        assert "cells" not in "".join(ledger.iterdump())
    assert dataset.judge(resurveyed(LAND)) == "pass"
    assert dataset.judge(resurveyed(LAND) * 1.3) == "skip"
    listed = cli("diff", "--ledger", "runs.db", "--dataset", "dem", "--from-run", "1").out
    assert ("checksum" in listed, "cells" in listed) == (True, False)


def test_private_pixels_are_not_compared_and_the_report_says_so():
    dataset = Dataset(private_columns="*")
    dataset.judge(LAND)
    assert [dataset.judge(own) for own in (LAND / 0.3048, LAND[::-1])] == ["skip", "warn"]


def test_a_tile_keeps_the_hash_that_its_releases_are_stored_under():
    (tile,) = check(write("a.tif", LAND)).profile.tiles
    fields = "kind features faults nodata_ratio geotransform checksum traits value_range crs bounds"
    earlier = tile.model_dump_json(include=set(fields.split()))
    assert CHECKSUM.of_tile(tile, None).content == zlib.crc32(earlier.encode())


@pytest.mark.parametrize("period", [2, 4, 8])
def test_dead_rows_are_found_although_they_recur_as_regularly_as_a_grid(period):
    image = np.kron(LAND[:64, :64], np.ones((8, 8))) + np.random.default_rng(0).random((512, 512))
    striped = image.copy()
    striped[1::period] = 0
    assert "band 1 never had a 0 before" in against(striped, image).why

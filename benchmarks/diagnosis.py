"""How often the first cause is right, for faults injected into real layers.

    python benchmarks/diagnosis.py FILE[#LAYER][@WEST,SOUTH,EAST,NORTH]...

Each layer is put into its UTM zone and into degrees. Each fault is then injected into a snapshot,
a snapshot with 3% of its features changed, an increment, and a fifth of the rows. A named CRS is
right if it puts the data back within 10 m. Faults that breach no check are not counted.
"""

import random
import statistics
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import geopandas
import numpy as np
import pyproj
import shapely
from pyproj.aoi import AreaOfInterest

import spatial_health
from spatial_health.geo.crs import from_srid

US_FOOT = 1200 / 3937


def affine(geometries, matrix=(1, 0, 0, 1), offset=(0, 0)):
    return shapely.transform(geometries, lambda xy: xy @ np.reshape(matrix, (2, 2)).T + offset)


def reproject(geometries, source, target):
    return np.asarray(geopandas.GeoSeries(geometries, crs=source).to_crs(target))


def error_in_metres(geometries, crs, truth, truth_crs):
    found = shapely.get_coordinates(reproject(geometries, from_srid(crs).definition, 4326))
    wanted = shapely.get_coordinates(reproject(truth, truth_crs, 4326))
    return np.median(pyproj.Geod(ellps="WGS84").inv(*found.T, *wanted.T)[2])


def local_systems(layer, kind):
    """Systems whose area of use holds the whole layer."""
    area = AreaOfInterest(*layer.to_crs(4326).total_bounds)
    found = pyproj.database.query_crs_info("EPSG", [kind], area, contains=True)
    return [int(info.code) for info in found if info.area_of_use.east - info.area_of_use.west < 200]


def faults(layer, chance):
    """Each is the kinds that are right, and what it does to an array of geometries."""
    crs, degrees = layer.crs, layer.crs.is_geographic
    unit = 1 / 111_000 if degrees else 1
    zone = layer.estimate_utm_crs().to_epsg()
    projected = local_systems(layer, "PROJECTED_CRS")
    datums = local_systems(layer, "GEOGRAPHIC_2D_CRS") if degrees else []
    systems = [3857, zone if degrees else 4326, zone + 1]
    systems += chance.sample(projected, min(3, len(projected))) + chance.sample(
        datums, min(2, len(datums))
    )
    for code in systems:
        yield {"wrong_crs"}, lambda g, code=code: reproject(g, crs, code)
    yield {"axes_swapped"}, lambda g: affine(g, (0, 1, 1, 0))
    for metres in (30, 4000):
        angle = chance.uniform(0, 6.28)
        offset = metres * unit * np.array([np.cos(angle), np.sin(angle)])
        yield {"shifted"}, lambda g, offset=offset: affine(g, offset=offset)
    if degrees:
        yield {"sign_flipped"}, lambda g: affine(g, (-1, 0, 0, 1))
        yield {"sign_flipped"}, lambda g: affine(g, (1, 0, 0, -1))
        yield (
            {"longitudes_0_360"},
            lambda g: shapely.transform(g, lambda xy: xy + np.outer(xy[:, 0] < 0, [360, 0])),
        )
    else:
        yield {"wrong_units"}, lambda g: affine(g, (1 / US_FOOT, 0, 0, 1 / US_FOOT))


def cases(layer, chance):
    """A name, the right kinds, the batch, the reference, the load, and (wrong rows, their truth)."""
    rows = np.asarray(layer.geometry)
    order = np.array(chance.sample(range(len(rows)), len(rows)))
    few, fifth = max(1, len(rows) * 3 // 200), len(rows) // 5
    situations = {
        "snapshot": (rows, rows[:0], rows, "snapshot"),
        "3% changed": (rows[order[few:]], rows[:0], rows[order[:-few]], "snapshot"),
        "increment of new rows": (
            rows[order[:fifth]],
            rows[:0],
            rows[order[fifth:]],
            "incremental",
        ),
        "a fifth of the rows": (rows[order[:fifth]], rows[order[fifth:]], rows, "snapshot"),
    }
    for name, (victims, spared, reference, load) in situations.items():
        yield "clean", set(), np.concatenate([victims, spared]), reference, load, None
        for kinds, inject in faults(layer, chance):
            wrong = inject(victims)
            yield name, kinds, np.concatenate([wrong, spared]), reference, load, (wrong, victims)

    size = np.ptp(shapely.get_coordinates(rows), axis=0)
    for strays in (
        shapely.points([[0, 0]] * 2),
        affine(rows[order[:2]], offset=size * (7.3, -4.1)),
    ):
        yield "other", {"outliers"}, np.concatenate([rows, strays]), rows, "snapshot", None
    for axis in (0, 1):
        along = rows[np.argsort(shapely.bounds(rows)[:, axis + 2])]
        yield "other", {"grew"}, rows, along[: len(rows) * 85 // 100], "snapshot", None
        yield "other", {"partial", "rows_missing"}, along[: len(rows) // 2], rows, "snapshot", None


def evaluate(layer, folder, chance):
    for name, kinds, batch, reference, load, injected in cases(layer, chance):
        geopandas.GeoDataFrame(geometry=reference, crs=layer.crs).to_parquet(
            folder / "reference.parquet"
        )
        start = time.perf_counter()
        report = spatial_health.check(
            geopandas.GeoSeries(batch, crs=layer.crs),
            reference=folder / "reference.parquet",
            load=load,
            # The features that are taken out at random leave real holes in a coverage.
            expect={"no_gaps": False, "no_overlaps": False},
        )
        seconds = time.perf_counter() - start
        first = next(iter(report.causes), None)
        if not (report.check("crs").breaches or report.check("extent").breaches) and not first:
            outcome = None if kinds else "right"
        elif first is None:
            outcome = "no cause" if kinds else "right"
        elif injected and (first.kind == "wrong_crs" or (first.srid and "wrong_crs" in kinds)):
            close = (
                first.srid
                and error_in_metres(injected[0], first.srid, injected[1], layer.crs) <= 10
            )
            outcome = (
                "right"
                if close
                else "no cause"
                if not first.srid
                else "tie"
                if first.tied
                else "wrong"
            )
        else:
            outcome = "right" if first.kind in kinds else "tie" if first.tied else "wrong"
        if outcome:
            yield name, outcome, seconds, f"{kinds or 'clean'}: {first and first.message}"


def read(argument):
    path, _, window = argument.partition("@")
    path, _, layer = path.partition("#")
    if path.endswith(".csv"):
        return geopandas.read_file(
            path, X_POSSIBLE_NAMES="x,lon*", Y_POSSIBLE_NAMES="y,lat*"
        ).set_crs(4326)
    source = geopandas.read_file(path, layer=layer or None)
    return source.clip([*map(float, window.split(","))], sort=True).explode() if window else source


def main(paths):
    warnings.simplefilter("ignore")
    tally, timings = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for path in paths:
            source = read(path)
            for crs in (4326, source.estimate_utm_crs()):
                chance = random.Random(f"{Path(path).name} {crs}")
                for name, outcome, seconds, detail in evaluate(
                    source.to_crs(crs), Path(folder), chance
                ):
                    tally.setdefault(name, Counter())[outcome] += 1
                    timings.append(seconds)
                    if outcome != "right":
                        print(
                            f"{outcome}: {Path(path).name}, {crs}, {name}, {detail}",
                            file=sys.stderr,
                        )

    tally["all faults"] = sum(
        (counts for name, counts in tally.items() if name != "clean"), Counter()
    )
    print("| batch | cases | right | no cause | tie | wrong |\n|---|---|---|---|---|---|")
    for name, counts in tally.items():
        others = " | ".join(str(counts[outcome]) for outcome in ("no cause", "tie", "wrong"))
        print(f"| {name} | {counts.total()} | {counts['right'] / counts.total():.1%} | {others} |")
    print(
        f"\nSeconds for a check: median {statistics.median(timings):.2f}, most {max(timings):.2f}"
    )


if __name__ == "__main__":
    main(sys.argv[1:])

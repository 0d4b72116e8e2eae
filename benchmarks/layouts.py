"""Times data of other layouts than a long, narrow snapshot. Each is set against its first run."""

import geopandas
import numpy as np
import shapely

from benchmarks.data import SRID
from benchmarks.timing import compare, recorded


def points(rows, seed=0, pairs=2):
    """With an id, and `pairs` columns each of numbers and of categories."""
    random = np.random.default_rng(seed)
    columns = {"id": 3 * (np.arange(rows) + seed * rows) + 1}
    for n in range(pairs):
        columns[f"amount{n}"] = random.lognormal(3, 1, rows).round(2)
        columns[f"kind{n}"] = random.choice([f"kind {letter}" for letter in "abcdefg"], rows)
    places = shapely.points(random.normal((500_000, 5_700_000), 3000, (rows, 2)))
    return geopandas.GeoDataFrame(columns, geometry=places, crs=SRID)


def edited(layer):
    """One row in a hundred has new values in every column."""
    found, other = layer.copy(), points(len(layer), 1, len(layer.columns) // 2 - 1)
    found.iloc[::100, 1:-1] = other.iloc[::100, 1:-1]
    return found


def layouts(folder, *_):
    def files(name, *layers):
        paths = [folder / f"{name}{n}.parquet" for n in range(len(layers))]
        for path, layer in zip(paths, layers, strict=True):
            layer.to_parquet(path)
        return paths

    wide, long = points(20_000, pairs=150), points(300_000)
    stacked = long.set_geometry(long.geometry.array[np.zeros(len(long), int)])
    deliveries = [folder / f"delivery{n}.gpkg" for n in (0, 1)]
    for n in range(100):
        for path, layer in zip(deliveries, (own := points(300, n), edited(own)), strict=True):
            layer.to_file(path, layer=f"layer{n}")
    cases = {
        "a feed's 12th batch of 500,000": files("feed", *(points(500_000, n) for n in range(12))),
        "20,000 rows of 300 columns": files("wide", wide, edited(wide)),
        "100 layers of 300 rows": deliveries,
        "300,000 rows that jumped to one point": files("stack", long, stacked),
    }
    for number, (name, paths) in enumerate(cases.items()):
        words, _, restore = recorded(folder, f"later{number}", *([path] for path in paths))
        commands = {
            "with a baseline": (words, "SKIP" if "jumped" in name else "PASS", restore),
            "the first run": recorded(folder, f"first{number}", [paths[0]]),
        }
        compare(name, commands, rounds=3)

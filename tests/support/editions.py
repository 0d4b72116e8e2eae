"""A recurring dataset, and for each learned limit a fault of any size.

`fault(layer, 1)` is held in one step. In a snapshot, `fault(layer, 2)` is that and as much again.
"""

import geopandas
import numpy as np
import pandas as pd
import shapely

from spatial_health.ledger import decisions
from spatial_health.ledger.database import Ledger

ROWS, ACROSS = 900, 30
ORIGIN = np.array([500_000, 5_700_000])


def centres(seed, rows=ROWS):
    """Near the points of a grid, column by column."""
    cells = np.column_stack(np.divmod(np.arange(rows), ACROSS))
    return ORIGIN + 100 * cells + np.random.default_rng(seed).uniform(-20, 20, (rows, 2))


def layer_of(shapes, first_id=1):
    ids = np.arange(len(shapes)) + first_id
    columns = {
        "pin": ids,
        "owner": [f"owner {n}" for n in ids],
        "price": np.random.default_rng(first_id).uniform(50, 90, len(ids)),
        "zone": np.resize([*"abc"], len(ids)),
    }
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=25832)


def points(seed):
    return layer_of(shapely.points(centres(seed)))


def lines(seed):
    """Each in two parts, with heights."""
    steps = np.array([[[0, 0, 0], [9, 4, 1]], [[12, 6, 1], [20, 15, 2]]])
    starts = np.column_stack([centres(seed), np.full(ROWS, 50)])
    return layer_of(shapely.multilinestrings(shapely.linestrings(starts[:, None, None] + steps)))


def polygons(seed):
    sizes = np.random.default_rng(seed).uniform(10, 12, ROWS)
    return layer_of(shapely.buffer(shapely.points(centres(seed)), sizes, quad_segs=16))


def scattered(count):
    """The first so many rows of one random order."""
    return np.random.default_rng(7).permutation(ROWS)[: round(count)]


def block(count):
    """Neighbours, in a band that grows to the east."""
    return np.flatnonzero(np.isin(np.arange(ROWS) % ACROSS, range(12, 18)))[: round(count)]


def reshaped(layer, rows, change):
    shapes = np.asarray(layer.geometry).copy()
    shapes[rows] = change(shapes[rows])
    return layer.set_geometry(geopandas.GeoSeries(shapes, index=layer.index, crs=layer.crs))


def moved(layer, rows, by):
    return reshaped(layer, rows, lambda shapes: shapely.transform(shapes, lambda xy: xy + by))


def edited(layer, rows, column, values):
    changed = layer.astype({column: object})
    changed.iloc[rows, changed.columns.get_loc(column)] = values
    return changed


def with_new(layer, count, seed=1, first_id=10_000):
    """More points among the others."""
    places = ORIGIN + np.random.default_rng(seed).uniform(0, 100 * ACROSS, (round(count), 2))
    return pd.concat([layer, layer_of(shapely.points(places), first_id)], ignore_index=True)


def scaled(layer, rows, factor):
    return reshaped(
        layer, rows, lambda shapes: [shapely.affinity.scale(s, factor, factor) for s in shapes]
    )


def _swapped(layer, count):
    rows = scattered(2 * round(count / 2)).reshape(-1, 2)
    return reshaped(layer, rows.ravel(), lambda shapes: shapes.reshape(-1, 2)[:, ::-1].ravel())


def _jittered(layer, count, metres=40):
    angles = np.random.default_rng(3).uniform(0, 2 * np.pi, round(count))
    return moved(
        layer, scattered(count), metres * np.column_stack([np.cos(angles), np.sin(angles)])
    )


def _again(layer, rows, **columns):
    return pd.concat([layer, layer.iloc[rows].assign(**columns)], ignore_index=True)


def _simplified(layer, share):
    def ring(shape):
        kept = np.linspace(0, 64, max(4, round(65 * share))).round().astype(int)
        return shapely.Polygon(shapely.get_coordinates(shape)[kept])

    return reshaped(layer, slice(None), lambda shapes: [*map(ring, shapes)])


def _rounded(shapes):
    return shapely.transform(shapes, lambda xy: xy.round(-1))


def _strays(layer, count):
    """A row far to the east, then one far to the north, and so on."""
    places = ORIGIN + 60_000 * np.array([[1, 0], [0, 1], [-1, 0]])[: round(count)]
    return pd.concat([layer, layer_of(shapely.points(places), 20_000)], ignore_index=True)


def _scaled_values(layer, rows, factor):
    return edited(layer, rows, "price", layer.price.iloc[rows] * factor).astype({"price": float})


def _first_parts(shapes):
    return shapely.get_geometry(shapes, 0)


SNAPSHOT = {
    "count_lost": (points, lambda layer, n: layer.drop(scattered(ROWS * (1 - 0.76**n)))),
    "count_gained": (points, lambda layer, n: with_new(layer, ROWS * (1.25**n - 1))),
    "rows_lost_ratio": (points, lambda layer, n: layer.drop(scattered(32 * n))),
    "removed_ratio": (points, lambda layer, n: with_new(layer.drop(scattered(105 * n)), 105 * n)),
    "region_missing_ratio": (points, lambda layer, n: layer.drop(block(24 * n))),
    "region_moved_ratio": (points, lambda layer, n: moved(layer, block(24 * n), (25, 25))),
    "region_doubled_ratio": (
        points,
        lambda layer, n: _again(layer, block(24 * n), pin=lambda twins: twins.pin + 10_000),
    ),
    "moved_ratio": (points, lambda layer, n: _jittered(layer, 150 * n)),
    "moved_ratio far": (points, lambda layer, n: _jittered(layer, 54 * n, 150)),
    "jumped_ratio": (points, lambda layer, n: _jittered(layer, 3 * n, 4000)),
    "jumped_ratio to 0, 0": (
        points,
        lambda layer, n: reshaped(layer, scattered(n), lambda shapes: shapely.Point(0, 0)),
    ),
    "jumped_ratio swapped": (
        points,
        lambda layer, n: reshaped(
            layer, scattered(2 * n), lambda shapes: shapely.transform(shapes, np.fliplr)
        ),
    ),
    "ids_swapped_ratio": (points, lambda layer, n: _swapped(layer, 24 * n)),
    "ids_changed_ratio": (
        points,
        lambda layer, n: edited(layer, rows := scattered(24 * n), "pin", rows + 10_000),
    ),
    "heights_changed_ratio": (
        lines,
        lambda layer, n: reshaped(layer, scattered(24 * n), shapely.force_2d),
    ),
    "reversed_ratio": (lines, lambda layer, n: reshaped(layer, scattered(24 * n), shapely.reverse)),
    "parts_lost_ratio": (lines, lambda layer, n: reshaped(layer, scattered(24 * n), _first_parts)),
    "size_lost_ratio": (polygons, lambda layer, n: scaled(layer, slice(None), 0.97**n)),
    "size_growth_factor": (polygons, lambda layer, n: scaled(layer, slice(None), 1.6 ** (n / 2))),
    "largest_area_factor": (polygons, lambda layer, n: scaled(layer, [435], 16 ** (n / 2))),
    "detail_lost_ratio": (polygons, lambda layer, n: _simplified(layer, 0.64**n)),
    "other_type_ratio": (
        polygons,
        lambda layer, n: reshaped(layer, scattered(16 * n), shapely.centroid),
    ),
    "rounded_ratio": (points, lambda layer, n: reshaped(layer, scattered(60 * n), _rounded)),
    "repeated_rows_ratio": (points, lambda layer, n: _again(layer, scattered(13 * n))),
    "repeated_locations_ratio": (
        points,
        lambda layer, n: _again(layer, scattered(36 * n), pin=lambda twins: twins.pin + 10_000),
    ),
    "stacked_ratio": (
        points,
        lambda layer, n: reshaped(layer, scattered(24 * n), lambda _: shapely.Point(ORIGIN + 1451)),
    ),
    "repeated_ids_ratio": (points, lambda layer, n: edited(layer, scattered(2 * n) + 0, "pin", 0)),
    "missing_ids_ratio": (points, lambda layer, n: edited(layer, scattered(2 * n), "pin", None)),
    "values_lost_ratio": (
        points,
        lambda layer, n: edited(layer, scattered(ROWS * (1 - 0.76**n)), "zone", None),
    ),
    "damaged_values_ratio": (
        points,
        lambda layer, n: _scaled_values(layer, scattered(24 * n), 100),
    ),
    "scale_factor": (points, lambda layer, n: _scaled_values(layer, slice(None), 2.7**n)),
    "reshaped_ratio": (polygons, lambda layer, n: scaled(layer, block(24 * n), 0.6)),
    "stray_meters": (points, lambda layer, n: _strays(layer, n)),
}

DAY = 600


def day(number, rows=DAY):
    """A batch of a feed: events around forty fixed spots, with heights."""
    spots, chance = (
        np.random.default_rng(0).uniform(0, 10_000, (40, 2)),
        np.random.default_rng(number),
    )
    places = ORIGIN + spots[np.arange(rows) % 40] + chance.normal(0, 30, (rows, 2))
    return layer_of(shapely.points(*places.T, chance.uniform(40, 60, rows)), number * 100_000)


def _first(count):
    return np.arange(round(count))


def _silent(layer, share):
    return layer.iloc[np.argsort(layer.geometry.x)[round(share * DAY) :]]


def _with_earlier_rows(number, count):
    return pd.concat([day(number).iloc[round(count) :], day(number - 1).iloc[DAY - round(count) :]])


FEED = {
    "count_factor more": lambda number, n: day(number, round(DAY * 2.3**n)),
    "count_factor fewer": lambda number, n: day(number, round(DAY / 2.3**n)),
    "resent_ratio": lambda number, n: _with_earlier_rows(number, min(180 * n, 300)),
    "silent_ratio": lambda number, n: _silent(day(number), 0.22 * n),
    "displacement_factor": lambda number, n: moved(day(number), slice(None), (120 * n, 0)),
    "values_lost_ratio": lambda number, n: edited(day(number), _first(150 * n), "zone", None),
    "stray_meters": lambda number, n: moved(
        day(number), _first(3 * n), (90_000 * (-1) ** number, 9000 * number)
    ),
    "damaged_values_ratio": lambda number, n: edited(day(number), _first(24 * n), "owner", "N/A"),
    "scale_factor": lambda number, n: _scaled_values(day(number), slice(None), 2.7**n),
    "other_type_ratio": lambda number, n: reshaped(
        day(number), _first(24 * n), lambda shapes: shapely.buffer(shapes, 1)
    ),
    "rounded_ratio": lambda number, n: reshaped(day(number), _first(42 * n), _rounded),
    "heights_changed_ratio": lambda number, n: reshaped(
        day(number), _first(42 * n), shapely.force_2d
    ),
    "stacked_ratio": lambda number, n: reshaped(
        day(number), _first(42 * n), lambda shapes: shapes[:1]
    ),
    "repeated_rows_ratio": lambda number, n: _again(day(number), _first(12 * n)),
    "repeated_locations_ratio": lambda number, n: _again(
        day(number), _first(27 * n), pin=lambda twins: twins.pin + 10_000
    ),
    "repeated_ids_ratio": lambda number, n: edited(day(number), _first(3 * n), "pin", 0),
    "missing_ids_ratio": lambda number, n: edited(day(number), _first(2 * n), "pin", None),
}


def harmlessly(layer, seed):
    """A few rows added and edited, another order, a new column, and noise in the last digits."""
    chance = np.random.default_rng(seed)
    extra = moved(layer.iloc[[100, 500]], slice(None), (45, 45)) if len(layer) > 500 else layer[:0]
    layer = pd.concat([layer, extra.assign(pin=extra.index + 10**9)], ignore_index=True)
    layer = edited(layer, chance.integers(0, len(layer), 9), "owner", "a new owner")
    layer = reshaped(
        layer,
        slice(None),
        lambda shapes: shapely.transform(
            shapes, lambda xyz: xyz * (1 + 1e-15 * np.sin(xyz * 1e3)), include_z=None
        ),
    )
    return layer.iloc[chance.permutation(len(layer)), ::-1].assign(remark="none")


def release(batch_id, **more):
    with Ledger.at("runs.db").writing() as sql:
        decisions.release(
            sql, dataset=None, batch_id=str(batch_id), by="test", reason="it is real", **more
        )

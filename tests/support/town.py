"""An invented town of irregular parcels, and the faults that can befall it."""

import geopandas
import numpy as np
import shapely

US_FOOT = 1200 / 3937


def town(count=120, crs=4326):
    """On Long Island, where the state plane, UTM and NAD27 all compete."""
    chance = np.random.default_rng(1)
    centres = np.array([620_000, 4_515_000]) + chance.uniform(-1, 1, (count, 2)) * [4000, 2500]
    corners = (
        centres[:, np.newaxis]
        + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * 40
        + chance.uniform(0, 12, (count, 4, 2))
    )
    return reproject(shapely.polygons(corners), 32618, crs)


def reproject(geometries, source, target):
    return np.asarray(geopandas.GeoSeries(geometries, crs=source).to_crs(target))


def affine(geometries, matrix=(1, 0, 0, 1), offset=(0, 0)):
    return shapely.transform(geometries, lambda xy: xy @ np.reshape(matrix, (2, 2)).T + offset)


def coverage(count, seed=0, size=100):
    """Voronoi cells of about `size` metres across, which fill a square in EPSG:25832."""
    side = size * count**0.5
    square = shapely.box(500_000, 5_700_000, 500_000 + side, 5_700_000 + side)
    sites = np.random.default_rng(seed).uniform(0, side, (count, 2)) + square.bounds[:2]
    cells = shapely.voronoi_polygons(shapely.multipoints(sites), extend_to=square, ordered=True)
    return shapely.intersection(shapely.get_parts(cells), square)


def ewkt(geometries, srid):
    return [f"SRID={srid};{text}" for text in shapely.to_wkt(geometries, rounding_precision=-1)]

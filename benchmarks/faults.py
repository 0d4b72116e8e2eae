"""Faults to inject into a layer in degrees. Each gives a spoilt copy, or None if it cannot apply."""

import geopandas
import numpy as np
import pandas as pd
import shapely

METRE = 1 / 111_195


class Injector:
    def __init__(self, layer, key, earlier, seed):
        self.layer, self.key, self.earlier = layer.reset_index(drop=True), key, earlier
        self.chance = np.random.default_rng(seed)
        self.shapes = np.asarray(self.layer.geometry)
        self.centres = shapely.bounds(self.shapes).reshape(-1, 2, 2).mean(axis=1)
        self.placed = np.flatnonzero(np.isfinite(self.centres[:, 0]) & self.centres.any(axis=1))
        self.dimension = int(np.median(shapely.get_dimensions(self.shapes)))
        columns = self.layer.drop(columns=["geometry", *filter(None, [key])])
        self.columns = [
            name for name in columns if (columns[name].astype(object).fillna("") != "").mean() > 0.5
        ]

    def some(self, share, rows=None):
        rows = self.placed if rows is None else rows
        return self.chance.choice(
            rows, min(len(rows), max(3, round(share * len(self.layer)))), replace=False
        )

    def region(self, share):
        """The rows nearest to one of them."""
        offsets = self.centres[self.placed] - self.centres[self.chance.choice(self.placed)]
        return self.placed[
            np.argsort(np.hypot(*offsets.T))[: max(3, round(share * len(self.layer)))]
        ]

    def with_shapes(self, rows, shapes):
        changed = self.shapes.copy()
        changed[rows] = shapes
        return self.layer.set_geometry(geopandas.GeoSeries(changed, crs=self.layer.crs))

    def transformed(self, rows, change):
        return self.with_shapes(rows, shapely.transform(self.shapes[rows], change))

    def shifted(self, rows, metres):
        angle = self.chance.uniform(0, 2 * np.pi)
        narrowing = np.cos(np.radians(np.median(self.centres[self.placed, 1])))
        offset = metres * METRE * np.array([np.cos(angle) / narrowing, np.sin(angle)])
        return self.transformed(rows, lambda xy: np.clip(xy + offset, [-180, -90], [180, 90]))

    def with_ids(self, rows, ids):
        changed = self.layer.astype(
            {self.key: "Int64"} if self.layer[self.key].dtype.kind == "i" else {}
        )
        changed.loc[rows, self.key] = ids
        return changed

    def radius(self):
        offsets = self.centres[self.placed] - np.median(self.centres[self.placed], axis=0)
        return np.quantile(np.hypot(*offsets.T), 0.8) / METRE


def _swapped(it):
    """Only rows that stay in range, since the crs check would catch the others."""
    legal = it.placed[(np.abs(shapely.bounds(it.shapes[it.placed])) < 90).all(axis=1)]
    return it.transformed(it.some(0, legal), lambda xy: xy[:, ::-1]) if len(legal) else None


def _retyped(it):
    if it.columns:
        name = it.chance.choice(it.columns)
        numeric = it.layer[name].dtype.kind in "ifb"
        return it.layer.assign(
            **{name: it.layer[name].astype(str) if numeric else pd.factorize(it.layer[name])[0]}
        )


def _paged(it):
    rows = it.some(0.2)
    return pd.concat([it.layer.drop(rows[::2]), it.layer.loc[rows[1::2]]])


def _ids_moved(it):
    if it.key:
        rows = it.some(0.2)
        return it.with_shapes(rows, it.shapes[np.roll(rows, 1)])


def _simplified(it):
    """Until half of the vertices are gone."""
    for metres in 2.0 ** np.arange(-3, 16):
        simple = shapely.simplify(it.shapes, metres * METRE)
        if (
            2 * shapely.get_num_coordinates(simple).sum()
            <= shapely.get_num_coordinates(it.shapes).sum()
        ):
            return it.with_shapes(slice(None), simple)


def _shrunk(it):
    """By a quarter of their length or area."""
    if it.dimension:
        factor = 0.75 ** (1 / it.dimension)
        centres = np.repeat(it.centres, shapely.get_num_coordinates(it.shapes), axis=0)
        return it.transformed(slice(None), lambda xy: centres + (xy - centres) * factor)


def _more_rows(it):
    """Four times as many, none of them a copy."""
    copies = []
    for number in range(4):
        copy = it.transformed(it.placed, lambda xy: xy + it.chance.normal(0, 20 * METRE, xy.shape))
        copies.append(copy.assign(**{it.key: copy[it.key] + number * 10**10}) if it.key else copy)
    return pd.concat(copies)


ANY = {
    "all rows loaded twice": lambda it: pd.concat([it.layer, it.layer]),
    "a tenth of the rows loaded twice": lambda it: pd.concat(
        [it.layer, it.layer.loc[it.some(0.1)]]
    ),
    "2% of the ids repeated": lambda it: (
        it.key and it.with_ids(it.some(0.02), it.layer[it.key].to_numpy()[it.some(0.02)])
    ),
    "2% of the ids null": lambda it: it.key and it.with_ids(it.some(0.02), None),
    "a tenth of the points on one spot": lambda it: (
        None if it.dimension else it.with_shapes(it.some(0.1), it.shapes[it.some(0)[0]])
    ),
    "coordinates rounded to 3 decimals": lambda it: it.transformed(
        slice(None), lambda xy: xy.round(3)
    ),
    "three rows with x and y swapped": _swapped,
    "three rows five radii astray": lambda it: it.shifted(it.some(0), min(5 * it.radius(), 4e6)),
    "a column gone": lambda it: (
        it.layer.drop(columns=it.chance.choice(it.columns)) if it.columns else None
    ),
    "a column retyped": _retyped,
    "a column emptied": lambda it: (
        it.layer.assign(**{it.chance.choice(it.columns): None}) if it.columns else None
    ),
}
SNAPSHOT = {
    "a region with a tenth of the rows missing": lambda it: it.layer.drop(it.region(0.1)),
    "the last 15% missing": lambda it: it.layer.iloc[: round(0.85 * len(it.layer))],
    "paging repeats a tenth and loses a tenth": _paged,
    "all shifted by 30 m": lambda it: it.shifted(it.placed, 30),
    "a region with a fifth shifted by 50 m": lambda it: it.shifted(it.region(0.2), 50),
    "a fifth of the ids on other shapes": _ids_moved,
    "centroids for lines or polygons": lambda it: (
        it.with_shapes(slice(None), shapely.centroid(it.shapes)) if it.dimension else None
    ),
    "half of the vertices lost": _simplified,
    "a quarter of the length or area lost": _shrunk,
}
FEED = {
    "a quarter of the usual rows": lambda it: it.layer.loc[it.some(0.25)],
    "four times the usual rows": _more_rows,
    "an earlier batch sent again": lambda it: it.earlier[it.chance.integers(len(it.earlier))],
    "a region with 30% of the rows silent": lambda it: it.layer.drop(it.region(0.3)),
    "all shifted by a third of the radius": lambda it: it.shifted(it.placed, it.radius() / 3),
}

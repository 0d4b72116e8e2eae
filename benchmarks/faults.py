"""Faults to inject into a layer in degrees. Each gives a spoilt copy, or None if it cannot apply."""

import geopandas
import numpy as np
import pandas as pd
import shapely

METRE = 1 / 111_195
FEW = 40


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

    def few(self, rows=None):
        """Forty of these rows, or else forty neighbours. None where that is over a fifth of the layer."""
        if len(self.layer) < 5 * FEW or (rows is not None and len(rows) < FEW):
            return None
        return (
            self.region(FEW / len(self.layer))
            if rows is None
            else self.some(FEW / len(self.layer), rows)
        )

    def harmlessly(self, layer):
        """In another order of rows and columns, with Multi forms, other rings and noise in the digits."""
        shapes = np.asarray(layer.geometry).copy()
        polygons = (shapely.get_type_id(shapes) == 3) & ~shapely.is_empty(shapes)
        shapes[polygons] = shapely.multipolygons(shapely.reverse(shapes[polygons])[:, np.newaxis])
        # Each number has its own noise, so that rings stay closed and neighbours stay joined.
        shapes = shapely.transform(shapes, lambda xy: xy * (1 + 1e-15 * np.sin(xy * 1e9)))
        layer = layer.set_geometry(geopandas.GeoSeries(shapes, index=layer.index, crs=layer.crs))
        rows, columns = map(self.chance.permutation, layer.shape)
        return layer.iloc[rows, columns].assign(a_new_column=1)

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


def _resized(times):
    """In their length or area."""

    def resized(it):
        if it.dimension:
            factor = times ** (1 / it.dimension)
            centres = np.repeat(it.centres, shapely.get_num_coordinates(it.shapes), axis=0)
            return it.transformed(slice(None), lambda xy: centres + (xy - centres) * factor)

    return resized


def _as_circles(it):
    if not it.dimension:
        rows = it.some(0.1)
        return it.with_shapes(rows, shapely.buffer(it.shapes[rows], METRE))


def _joined_twice(it):
    """A join that multiplies rows: the copies have other ids, and other values in a column."""
    if it.columns:
        rows, name = it.some(0.1), it.chance.choice(it.columns)
        copies = (_renamed(it, rows) if it.key else it.layer).loc[rows]
        return pd.concat([it.layer, copies.assign(**{name: np.roll(copies[name], 1)})])


def _more_rows(it):
    """Four times as many, none of them a copy."""
    copies = []
    for number in range(4):
        steps = it.chance.normal(0, 20 * METRE, (len(it.placed), 2))
        steps = np.repeat(steps, shapely.get_num_coordinates(it.shapes[it.placed]), axis=0)
        copy = it.transformed(it.placed, lambda xy, steps=steps: xy + steps)
        if it.key:
            is_number = copy[it.key].dtype.kind in "iuf"
            copy[it.key] += number * 10**10 if is_number else str(number or "")
        copies.append(copy)
    return pd.concat(copies)


def _of_few(spoil, among=lambda it: None):
    return lambda it: None if (rows := it.few(among(it))) is None else spoil(it, rows)


def _open_lines(it):
    lines = np.flatnonzero(shapely.get_dimensions(it.shapes) == 1)
    return lines[~shapely.is_closed(it.shapes[lines])]


def _in_parts(it):
    """Those whose first part is no more than nine tenths of them."""
    size = shapely.area if it.dimension == 2 else shapely.length
    return np.flatnonzero(size(shapely.get_geometry(it.shapes, 0)) < 0.9 * size(it.shapes))


def _renamed(it, rows):
    ids = it.layer.loc[rows, it.key]
    return it.with_ids(rows, ids + 10**9 if ids.dtype.kind == "i" else "new " + ids)


def _doubled_with_new_ids(it, rows):
    return pd.concat([it.layer, (_renamed(it, rows) if it.key else it.layer).loc[rows]])


def _moved_elsewhere(it):
    """A quarter of the rows are gone, and as many others have come beside the layer."""
    rows = it.some(0.25)
    beside = it.shifted(rows, 2 * it.radius()) if it.radius() < 1e6 else None
    if beside is not None and it.key:
        beside[it.key] = _renamed(it, rows)[it.key]
    return beside


ANY = {
    "all rows loaded twice": lambda it: pd.concat([it.layer, it.layer]),
    "a tenth of the rows loaded twice": lambda it: pd.concat(
        [it.layer, it.layer.loc[it.some(0.1)]]
    ),
    "a tenth of the rows doubled by a join": _joined_twice,
    "a tenth of the points as circles": _as_circles,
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
    "a quarter of the length or area lost": _resized(0.75),
    "twice the length or area": _resized(2),
    "a quarter of the rows replaced by others elsewhere": _moved_elsewhere,
    "every id new": lambda it: it.key and _renamed(it, it.layer.index),
    "three rows at 0, 0": lambda it: (
        None if it.dimension else it.with_shapes(it.some(0), shapely.Point(0, 0))
    ),
    "40 neighbours gone": _of_few(lambda it, rows: it.layer.drop(rows)),
    "40 neighbours shifted by 350 m": _of_few(lambda it, rows: it.shifted(rows, 350)),
    "40 neighbours doubled": _of_few(_doubled_with_new_ids),
    "40 ids new": _of_few(lambda it, rows: it.key and _renamed(it, rows), lambda it: it.placed),
    "40 lines reversed": _of_few(
        lambda it, rows: it.with_shapes(rows, shapely.reverse(it.shapes[rows])), _open_lines
    ),
    "40 rows cut to their first part": _of_few(
        lambda it, rows: it.with_shapes(rows, shapely.get_geometry(it.shapes[rows], 0)), _in_parts
    ),
}
FEED = {
    "a quarter of the usual rows": lambda it: it.layer.loc[it.some(0.25)],
    "four times the usual rows": _more_rows,
    "an earlier batch sent again": lambda it: it.earlier[it.chance.integers(len(it.earlier))],
    "a region with 30% of the rows silent": lambda it: it.layer.drop(it.region(0.3)),
    "all shifted by a third of the radius": lambda it: it.shifted(it.placed, it.radius() / 3),
}

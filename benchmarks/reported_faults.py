"""Faults modelled on public bug reports. Each gives a spoilt copy, or None if it cannot apply."""

import numpy as np
import pandas as pd
import shapely

_STAMP = r"^\d{4}-\d\d-\d\d[T ]\d\d?:\d\d"
_CLOCK = r"(?<=\d[T ])\d\d?:\d\d(:\d\d)?(\.\d+)?( [AP]M)?"


def enough(it, count):
    return count >= max(20, len(it.layer) / 20)


def differs(one, other):
    return ((one != other).fillna(True) & ~(one.isna() & other.isna())).to_numpy(bool)


def columns_of(it, kinds):
    names = [name for name in it.layer if name not in ("geometry", it.key)]
    return [name for name in names if it.layer[name].dtype.kind in kinds]


def blank(column):
    return column.isna() | column.isin([""])


def in_a_column(spoil, kinds):
    """Picks at random among the columns in which the fault changes enough rows."""

    def inject(it):
        for name in it.chance.permutation(columns_of(it, kinds)).tolist():
            column = it.layer[name]
            spoilt = spoil(it, column) if column.notna().any() else None
            if spoilt is not None and enough(it, differs(column, spoilt).sum()):
                it.column = name
                return it.layer.assign(**{name: spoilt})
        return None

    return inject


def _hours_off(it, column):
    """The clock moves, and the zone that is written after it does not."""
    offset = pd.Timedelta(hours=int(it.chance.choice([-8, -5, 1, 2, 10])))

    def moved(match):
        return (pd.Timestamp(match[0]) + offset).strftime(f"%Y-%m-%d{match[0][10]}%H:%M")

    return column.str.replace(_STAMP, moved, regex=True)


def _at_midnight(it, column):
    def midnight(match):
        zeros = "".join("0" if sign.isdigit() else sign for sign in match[0])
        return "12:00" + (":00" if match[1] else "") + " AM" if match[3] else zeros

    return column.str.replace(_CLOCK, midnight, regex=True)


def _label_as_null(it, column):
    """One label, which stands in for a code such as NA, is taken for a missing value."""
    counts = column[~blank(column)].value_counts()
    labels = [label for label, count in counts.iloc[1:].items() if enough(it, count)]
    return column.mask(column.isin([it.chance.choice(labels)])) if labels else None


def _without_point(it, column):
    digits = column.map(lambda x: f"{x:.15g}".replace(".", ""), na_action="ignore")
    return digits.astype(column.dtype)


def _wrapped(it, column):
    wide = (
        column.astype("Int64") if column.dtype.kind == "i" and column.dtype.itemsize < 8 else column
    )
    return (wide + 2**31) % 2**32 - 2**31


def _as_floats(it, column):
    codes = column[~blank(column)]
    if codes.str.fullmatch(r"\d+").all():
        return column.str.replace(r"^0*(\d+)$", r"\1.0", regex=True)
    return None


def _spilled(it):
    """Fields after a comma move one to the right. What no longer fits a column's type is null."""
    names = columns_of(it, "Oifb")
    for name in it.chance.permutation(columns_of(it, "O")).tolist():
        rows = it.layer[name].str.contains(",", na=False).to_numpy(bool)
        if rows.sum() < 20 or name == names[-1]:
            continue
        layer, halves = it.layer.copy(), it.layer[name].str.partition(",")
        layer[name], carried = layer[name].mask(rows, halves[0]), halves[2]
        for later in names[names.index(name) + 1 :]:
            column = it.layer[later]
            if column.dtype.kind == "O":
                layer[later] = column.mask(rows, carried.astype("string").astype(column.dtype))
            else:
                numbers = pd.to_numeric(carried, errors="coerce").astype("Float64")
                kind = {"i": "Int64", "f": "float64", "b": "boolean"}[column.dtype.kind]
                numbers = numbers if kind == "float64" else np.trunc(numbers)
                layer[later] = column.astype(kind).mask(rows, numbers.astype(kind))
            carried = column
        it.column = name
        return layer
    return None


def _blank_rows_dropped(it):
    for name in it.chance.permutation(columns_of(it, "Oifb")).tolist():
        rows = blank(it.layer[name])
        if 20 <= rows.sum() <= len(rows) / 2:
            it.column = name
            return it.layer[~rows]
    return None


def _accented_rows_dropped(it):
    texts = it.layer[columns_of(it, "O")]
    rows = texts.map(lambda text: isinstance(text, str) and not text.isascii()).any(axis=1)
    return it.layer[~rows] if 20 <= rows.sum() < len(rows) else None


def _bare_rows(it):
    """A quarter of the rows arrive with an id and a shape, and nothing else."""
    names, rows = columns_of(it, "Oifb"), it.layer.index.isin(it.some(0.25))
    if not enough(it, it.layer.loc[rows, names].notna().any(axis=1).sum()):
        return None
    nullable = dict.fromkeys(columns_of(it, "i"), "Int64") | dict.fromkeys(
        columns_of(it, "b"), "boolean"
    )
    layer = it.layer.astype(nullable)
    return layer.assign(**{name: layer[name].mask(rows) for name in names})


def _minutes_added(it):
    """West and south, the sign goes on the degrees alone: -3.25 becomes -2.75."""
    rows = it.placed[(shapely.bounds(it.shapes[it.placed]) < 0).any(axis=1)]
    if enough(it, len(rows)):
        return it.transformed(rows, lambda xy: np.where(xy < 0, 2 * np.trunc(xy) - xy, xy))
    return None


def _long_shapes_lost(it):
    """The text of the longest twentieth overflows its field, and can no longer be read."""
    sizes = shapely.get_num_coordinates(it.shapes)
    rows = np.flatnonzero(sizes > max(1, np.sort(sizes)[::-1][: max(20, len(sizes) // 20) + 1][-1]))
    return it.with_shapes(rows, None) if len(rows) >= 20 else None


def _lines_as_polygons(it):
    """Some lines are taken for outlines of areas, and closed."""
    lines = (shapely.get_type_id(it.shapes) == 1) & (shapely.get_num_coordinates(it.shapes) > 3)
    rows = it.some(0.1, np.flatnonzero(lines))
    if enough(it, len(rows)):
        return it.with_shapes(rows, [shapely.Polygon(line.coords) for line in it.shapes[rows]])
    return None


FAULTS = {
    # https://github.com/r-spatial/sf/issues/277
    "values: times off by hours": in_a_column(_hours_off, "O"),
    # https://github.com/CartoDB/data-services/issues/101
    "values: times set to midnight": in_a_column(_at_midnight, "O"),
    # https://github.com/datasets/country-codes/issues/38
    "values: one label read as null": in_a_column(_label_as_null, "O"),
    # https://github.com/geopandas/geopandas/issues/198
    "values: nulls written as text": in_a_column(lambda it, column: column.fillna("nan"), "O"),
    # https://github.com/Azure/azure-documentdb-datamigrationtool/issues/12
    "values: decimal point dropped": in_a_column(_without_point, "f"),
    # https://github.com/geopandas/pyogrio/issues/259
    "values: wrapped at 32 bits": in_a_column(_wrapped, "i"),
    # https://github.com/openaddresses/openaddresses/issues/4802
    "values: codes ending in .0": in_a_column(_as_floats, "O"),
    # https://github.com/Tangerine-Community/Tangerine/issues/2336
    "values: blanks filled from the row above": in_a_column(
        lambda it, column: column.mask(blank(column)).ffill().fillna(column), "Oif"
    ),
    # https://github.com/fcfort/betterment-csv-chrome/issues/51
    "values: fields pushed along by a comma": _spilled,
    # https://github.com/akvo/akvo-flow/issues/78
    "values: a quarter of the rows bare": _bare_rows,
    # https://github.com/geopandas/geopandas/issues/1477
    "rows with a blank dropped": _blank_rows_dropped,
    # https://github.com/realm/realm-studio/issues/1213
    "rows with accents dropped": _accented_rows_dropped,
    # https://github.com/tomasbedrich/pycaching/issues/81
    "minutes added to negative degrees": _minutes_added,
    # https://github.com/aodn/aodn-portal/pull/1252
    "the longest shapes null": _long_shapes_lost,
    # https://github.com/ngageoint/hootenanny/issues/1885
    "a tenth of the lines closed into polygons": _lines_as_polygons,
}

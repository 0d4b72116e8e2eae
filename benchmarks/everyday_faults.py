"""Everyday faults of ETL jobs, exports, joins, GIS tools and spreadsheets, for a layer in degrees.

Each gives a spoilt copy, or None if it cannot apply or would change too little.
"""

from urllib.parse import quote

import numpy as np
import pandas as pd
import shapely

from benchmarks.reported_faults import blank, columns_of, enough, in_a_column

_DATE = r"^(?:\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4})"
_AFTERNOON = r"(?<=\d[T ])(1[3-9]|2[0-3])(?=:\d\d)"


def _times(column):
    """The times in a column that is mostly dates, or else None."""
    dated = column.str.contains(_DATE, na=False)
    if dated.sum() <= (~blank(column)).sum() / 2:
        return None
    return pd.to_datetime(column.where(dated), format="mixed", errors="coerce", utc=True)


def _labels(column):
    """The counts of a column of a few labels, largest first. Empty for any other column."""
    counts = column[~blank(column)].value_counts()
    return counts if 2 <= len(counts) <= 30 and _times(column) is None else counts[:0]


def _padded(it, column):
    """A fixed-width CHAR field fills each text up with spaces."""
    width = 10 * (int(column.str.len().max()) // 10 + 1)
    return None if column.str.endswith(" ").any() else column.str.ljust(width)


def _percent_encoded(it, column):
    """Text goes through a web request, and is not decoded: Main%20St."""
    return column.map(quote, na_action="ignore").astype(column.dtype)


def _listed_twice(it, column):
    """A join matches a third of the rows twice, and string_agg lists both: 'park, park'."""
    rows = column.index.isin(it.some(1 / 3)) & ~blank(column)
    return column.mask(rows, column + ", " + column)


def _lookup_failed(it, column):
    """A VLOOKUP range is too short, so the last fifth of the alphabet comes out as #N/A."""
    known = sorted(column[~blank(column)].unique())
    lost = known[len(known) - len(known) // 5 :]
    return column.mask(column.isin(lost), "#N/A")


def _labels_traded(it, column):
    """A code list is read in another order: the commonest label and a rarer one trade places."""
    counts = _labels(column)
    rarer = counts.index[counts <= counts.max() / 3] if len(counts) else []
    if not len(rarer):
        return None
    return column.replace({counts.index[0]: rarer[0], rarer[0]: counts.index[0]})


def _in_1970(it, column):
    """Seconds since 1970 are read as milliseconds. The dates keep their layout."""
    if (times := _times(column)) is None:
        return None
    epoch = pd.Timestamp(0, tz="UTC")
    early = epoch + (times - epoch) / 1000
    slashed = column.str.contains(r"^\d\d?/", na=False)
    days = early.dt.strftime("%Y-%m-%d").mask(slashed, early.dt.strftime("%m/%d/%Y"))
    return column.mask(times.notna(), days + column.str.replace(_DATE, "", regex=True))


def _twelve_hours(it, column):
    """A format has hh for HH, so the afternoon is written as the morning."""
    return column.str.replace(_AFTERNOON, lambda hour: f"{int(hour[0]) - 12:02}", regex=True)


def _unsigned(it, column):
    """A clean-up that keeps only digits and points takes the minus signs too."""
    return column.abs()


def _capped(it, column):
    """A numeric field is too narrow, and the database stores its largest value: 99, 999."""
    top = column.quantile(0.9)
    if top < 100:
        return None
    cap = 10 ** int(np.log10(top)) - 1
    return column.clip(upper=cap) if (column > cap).sum() <= column.count() / 2 else None


def _cut_at_thousands(it, column):
    """A parser stops at the thousands separator: 12,345 becomes 12."""
    cut = column.map(
        lambda number: float(f"{number:,}".split(",")[0]) if abs(number) >= 1000 else number,
        na_action="ignore",
    )
    return cut.astype(column.dtype)


def _dragged_down(it, column):
    """A spreadsheet's fill handle is dragged over the last quarter, and counts 7, 8, 9."""
    start = len(column) * 3 // 4
    if pd.isna(column[start]) or column.nunique() > 0.9 * len(column):
        return None
    series = pd.Series(column[start] + np.arange(-start, len(column) - start))
    return column.mask(column.index >= start, series).astype(column.dtype)


def _copied_over(it, column):
    """A field mapping names one source twice, so a column repeats its left-hand neighbour."""
    names = columns_of(it, "Oifb")
    place = names.index(column.name)
    left = it.layer[names[place - 1]]
    return left if place and left.dtype == column.dtype and left.nunique() > 1 else None


def _filter_left_on(it):
    """A filter is left on at export: a label that always had a tenth of the rows has none."""
    for name in it.chance.permutation(columns_of(it, "O")).tolist():
        for label, count in _labels(it.layer[name]).items():
            steady = all(
                name in old and old[name].isin([label]).mean() >= 0.1 for old in it.earlier[-3:]
            )
            if steady and enough(it, count) and count <= len(it.layer) / 2:
                it.column = name
                return it.layer[~it.layer[name].isin([label])]
    return None


def _deduplicated(it):
    """Duplicates are removed by a column that is no key, such as a name."""
    for name in it.chance.permutation(columns_of(it, "O")).tolist():
        rows = it.layer[name].duplicated() & ~blank(it.layer[name])
        if enough(it, rows.sum()) and 0.1 <= rows.mean() <= 0.6:
            it.column = name
            return it.layer[~rows]
    return None


def _pulled_early(it):
    """The job runs before its period is over, so the last two fifths of the time have no rows."""
    for name in columns_of(it, "O"):
        if (times := _times(it.layer[name])) is not None:
            first, last = times.quantile([0.01, 0.99])
            rows = times > first + 0.6 * (last - first)
            if enough(it, rows.sum()):
                return it.layer[~rows]
    return None


def _deleted_rows_back(it):
    """An upsert never deletes, so rows that left the source in earlier editions are there again."""
    if not it.key or len(it.earlier) < 2:
        return None
    old = pd.concat(it.earlier[:-1]).drop_duplicates(it.key, keep="last")
    present = pd.concat([it.layer[it.key], it.earlier[-1][it.key]])
    back = old[old[it.key].notna() & ~old[it.key].isin(present)]
    if not enough(it, len(back)):
        return None
    same = [name for name in it.layer if name in back and back[name].dtype == it.layer[name].dtype]
    return pd.concat([it.layer, back[same]], ignore_index=True) if it.key in same else None


def _split_at_tiles(it):
    """The layer is read back from map tiles: a shape gives one row for each tile that it is in."""
    if not it.dimension:
        return None
    bounds = shapely.bounds(it.shapes[it.placed])
    size = 3 * np.median((bounds[:, 2:] - bounds[:, :2]).max(axis=1))
    pieces = pd.Series([[shape] for shape in it.shapes])
    for row, (west, south, east, north) in zip(it.placed, bounds / size, strict=True):
        x, y = np.meshgrid(np.arange(np.floor(west), east), np.arange(np.floor(south), north))
        tiles = shapely.box(x * size, y * size, (x + 1) * size, (y + 1) * size).ravel()
        cut = shapely.intersection(shapely.make_valid(it.shapes[row]), tiles)
        cut = cut[(shapely.get_dimensions(cut) == it.dimension) & ~shapely.is_empty(cut)]
        if len(cut) > 1:
            pieces[row] = list(cut)
    if not enough(it, (pieces.map(len) > 1).sum()):
        return None
    pieces = pieces.explode()
    layer = it.layer.loc[pieces.index].reset_index(drop=True)
    return layer.set_geometry(pieces.to_list(), crs=it.layer.crs)


def _reshaped(it, rows, shapes):
    """The layer with these shapes in these rows, if enough of them differ."""
    changed = ~shapely.equals_exact(
        shapely.normalize(it.shapes[rows]), shapely.normalize(shapes), 1e-7
    )
    return it.with_shapes(rows, shapes) if enough(it, changed.sum()) else None


def _as_boxes(it):
    """The export takes the bounding box of the spatial index for the polygon itself."""
    if it.dimension != 2:
        return None
    return _reshaped(it, it.placed, shapely.envelope(it.shapes[it.placed]))


def _redrawn(it, change):
    """Changes the vertices of a quarter of the plain lines or polygons, keeping any holes."""

    def redraw(shape):
        if shape.geom_type == "LineString":
            return shapely.LineString(change(shapely.get_coordinates(shape)))
        outline = shapely.get_coordinates(shape.exterior)[:-1]
        return shapely.Polygon(change(outline), shape.interiors)

    plain = np.isin(shapely.get_type_id(it.shapes), [1, 3]) & ~shapely.is_empty(it.shapes)
    rows = np.sort(it.some(0.25, np.flatnonzero(plain)))
    shapes = np.array([redraw(shape) for shape in it.shapes[rows]], dtype=object)
    return _reshaped(it, rows, shapes)


def _out_of_order(it):
    """Shapes are built from a table of vertices with no ORDER BY, and zigzag."""
    return _redrawn(it, it.chance.permutation)


def _buffer_not_cleared(it):
    """A writer does not clear its buffer, so a shape starts where the one before it ended."""
    ends = []

    def with_leftover(xy):
        ends.append(xy[-1])
        return np.vstack([*ends[-2:-1], xy])

    return _redrawn(it, with_leftover)


def _moved(it, rows, change):
    return _reshaped(it, rows, shapely.transform(it.shapes[rows], change))


def _west_as_east(it):
    """One supplier writes 71.1 W, and the W is dropped: its rows are mirrored to the east."""
    west = it.placed[shapely.bounds(it.shapes[it.placed])[:, 2] < 0]
    return _moved(it, it.some(0.15, west), lambda xy: xy * [-1, 1])


def _partly_in_metres(it):
    """The last file of a merge is in Web Mercator, and is appended without reprojection."""
    rows = it.placed[len(it.placed) * 4 // 5 :]
    rows = rows[np.abs(shapely.bounds(it.shapes[rows])[:, 1::2]).max(axis=1) < 85]
    return _reshaped(it, rows, np.asarray(it.layer.geometry.iloc[rows].to_crs(3857)))


def _latitudes_sorted(it):
    """In a spreadsheet the latitude column is sorted alone, and no longer fits the longitudes."""
    rows = it.placed[shapely.get_type_id(it.shapes[it.placed]) == 0]
    if it.dimension:
        return None
    return _moved(it, rows, lambda xy: np.column_stack([xy[:, 0], np.sort(xy[:, 1])]))


def _at_area_centres(it):
    """A geocoder falls back to the postcode: a third of the points go to their area's centre."""
    if it.dimension:
        return None
    points = pd.DataFrame(it.centres[it.placed], index=it.placed)
    bands = max(2, round(np.sqrt(len(points) / 60)))
    strips = np.ceil(points[0].rank(pct=True) * bands)
    cells = np.ceil(points[1].groupby(strips).rank(pct=True) * bands)
    centres = points.groupby([strips, cells]).transform("mean")
    rows = it.some(1 / 3)
    return _reshaped(it, rows, shapely.points(centres.loc[rows].to_numpy()))


FAULTS = {
    "values: padded with spaces": in_a_column(_padded, "O"),
    "values: percent-encoded": in_a_column(_percent_encoded, "O"),
    "values: listed twice in a cell": in_a_column(_listed_twice, "O"),
    "values: #N/A from a short lookup": in_a_column(_lookup_failed, "O"),
    "values: two labels traded": in_a_column(_labels_traded, "O"),
    "values: dates in 1970": in_a_column(_in_1970, "O"),
    "values: afternoon as morning": in_a_column(_twelve_hours, "O"),
    "values: minus signs lost": in_a_column(_unsigned, "if"),
    "values: capped by a narrow field": in_a_column(_capped, "if"),
    "values: cut at the thousands separator": in_a_column(_cut_at_thousands, "if"),
    "values: counted up by a fill handle": in_a_column(_dragged_down, "if"),
    "values: a column copied over the next": in_a_column(_copied_over, "Oif"),
    "one category filtered out": _filter_left_on,
    "deduplicated by the wrong column": _deduplicated,
    "the end of the period missing": _pulled_early,
    "deleted rows back again": _deleted_rows_back,
    "shapes split at tile edges": _split_at_tiles,
    "bounding boxes for polygons": _as_boxes,
    "vertices out of order": _out_of_order,
    "shapes start at the end of another": _buffer_not_cleared,
    "some western longitudes made eastern": _west_as_east,
    "a fifth of the rows in Web Mercator": _partly_in_metres,
    "latitudes sorted alone": _latitudes_sorted,
    "a third of the points at area centres": _at_area_centres,
}
SNAPSHOT_ONLY = {"deleted rows back again"}
FEED_ONLY = {"the end of the period missing"}

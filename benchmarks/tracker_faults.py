"""Faults modelled on reports in issue trackers. A language model wrote them without seeing the gate."""

import html
import re
from collections import Counter

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pandas.api import types as T

FAULTS = {}
ISO = re.compile(r"^(?P<y>\d{4})[-/](?P<m>\d\d)[-/](?P<d>\d\d)(?=$|[T ])")
US = re.compile(r"^(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>\d{4})(?=$| )")
EU = re.compile(r"^(?P<d>\d\d?)[/.](?P<m>\d\d?)[/.](?P<y>\d{4})(?=$| )")
LINES, AREAS = (1, 5), (3, 6)


def fault(spoil):
    def inject(it):
        if (spoilt := spoil(it.layer.copy(), it.chance)) is not None:
            it.column = spoilt.attrs.pop("column", "")
        return spoilt

    FAULTS[spoil.__name__.replace("_", " ")] = inject
    return spoil


def _enough(n, layer):
    return n >= 25 and n >= 0.03 * len(layer)


def _mixed(items, rng):
    items = list(items)
    return [items[i] for i in rng.permutation(len(items))]


def _columns(layer):
    return [
        c for c in layer.columns if layer[c].dtype.name != "geometry" and layer[c].notna().any()
    ]


def _is_text(s):
    return T.infer_dtype(s, skipna=True) == "string"


def _is_number(s):
    return T.is_numeric_dtype(s) and not T.is_bool_dtype(s)


def _day(value, pattern):
    m = pattern.match(value)
    try:
        return pd.Timestamp(int(m["y"]), int(m["m"]), int(m["d"])) if m else None
    except ValueError:
        return None


def _date_pattern(s):
    if _is_text(s):
        values = s.dropna().unique()[:300]
        for pattern in (ISO, US, EU):
            if np.mean([_day(v, pattern) is not None for v in values]) >= 0.9:
                return pattern
    return None


def _texts(layer):
    return [c for c in _columns(layer) if _is_text(layer[c]) and not _date_pattern(layer[c])]


def _numbers(layer):
    return [c for c in _columns(layer) if _is_number(layer[c])]


def _dates(layer):
    return [
        c for c in _columns(layer) if T.is_datetime64_any_dtype(layer[c]) or _date_pattern(layer[c])
    ]


def _each(s, f):
    return pd.Series([v if pd.isna(v) else f(v) for v in s], index=s.index, dtype=s.dtype)


def _changed(a, b):
    both = (a.notna() & b.notna()).to_numpy()
    differ = a.to_numpy(dtype=object)[both] != b.to_numpy(dtype=object)[both]
    return int((a.isna() != b.isna()).sum() + differ.sum())


def _done(out, column=None):
    out = out.reset_index(drop=True)
    out.attrs = {} if column is None else {"column": column}
    return out


def _one_column(layer, rng, columns, damage):
    """Damage one column, drawn at random from those in which enough rows change."""
    for c in _mixed(columns, rng):
        new = damage(layer[c])
        if new is not None and _enough(_changed(layer[c], new), layer):
            out = layer.copy()
            out[c] = new
            return _done(out, c)
    return None


def _move_days(s, move):
    """Replace the calendar day of each value, keeping its time and the way it is written."""
    if T.is_datetime64_any_dtype(s):
        return _each(s, move)
    pattern = _date_pattern(s)
    padded = pattern is ISO or not s.dropna().str.contains(r"^\d[/.]|^\d+[/.]\d[/.]").any()

    def rewrite(v):
        day = _day(v, pattern)
        if day is None or not 1700 < day.year < 2250:
            return v
        day, m = move(day), pattern.match(v)
        parts = {"y": day.year, "m": day.month, "d": day.day}
        for k in sorted(parts, key=m.start, reverse=True):
            v = v[: m.start(k)] + str(parts[k]).zfill(2 if padded else 1) + v[m.end(k) :]
        return v

    return _each(s, rewrite)


def _geoms(layer):
    return np.array(layer.geometry.to_numpy(), dtype=object)


def _of_type(g, ids):
    return np.isin(shapely.get_type_id(g), ids) & ~shapely.is_empty(g)


def _set_geoms(layer, g):
    out = layer.reset_index(drop=True).copy()
    out[layer.geometry.name] = gpd.GeoSeries(g, crs=layer.crs)
    return _done(out)


def _new_geoms(layer, g):
    n = (shapely.to_wkb(_geoms(layer)) != shapely.to_wkb(g)).sum()
    return _set_geoms(layer, g) if _enough(n, layer) else None


# Text


@fault
def codes_gain_point_zero(layer, rng):
    """Digit codes pass through a float and come back as '123.0' (https://github.com/JonathanReeve/corpus-db/issues/24)."""
    columns = [c for c in _texts(layer) if layer[c].dropna().str.fullmatch(r"-?\d{1,15}").all()]
    return _one_column(layer, rng, columns, lambda s: _each(s, lambda v: str(float(v))))


@fault
def bytes_repr(layer, rng):
    """Undecoded bytes are written with str(), so Main St becomes b'Main St' (https://github.com/astropy/astropy/pull/1346)."""
    return _one_column(layer, rng, _texts(layer), lambda s: _each(s, lambda v: str(v.encode())))


@fault
def html_entities(layer, rng):
    """An export HTML-escapes apostrophes, quotes and ampersands (https://github.com/grokability/snipe-it/issues/4568)."""
    return _one_column(
        layer,
        rng,
        _texts(layer),
        lambda s: _each(s, lambda v: html.escape(v).replace("&#x27;", "&#039;")),
    )


@fault
def replace_inside_words(layer, rng):
    """Abbreviations are expanded inside whole words too, so DRIVE becomes DRIVEIVE (https://github.com/nycdb/nycdb/issues/75)."""
    words = {
        "St": "Street",
        "Dr": "Drive",
        "Pl": "Place",
        "Av": "Avenue",
        "Ter": "Terrace",
        "Sq": "Square",
        "La": "Lane",
    }
    words |= {k.upper(): v.upper() for k, v in words.items()}
    anywhere = re.compile(r"\b(" + "|".join(words) + ")")
    inside = re.compile(anywhere.pattern + r"[^\W\d_]")

    def damage(s):
        values = s.dropna()
        if values.str.contains(" ").mean() < 0.2 or not _enough(
            sum(bool(inside.search(v)) for v in values), layer
        ):
            return None
        return _each(s, lambda v: anywhere.sub(lambda m: words[m[1]], v))

    return _one_column(layer, rng, _texts(layer), damage)


@fault
def unquoted_comma_spills(layer, rng):
    """An unquoted comma pushes the rest of its row one field right; what no longer parses is null (https://github.com/fcfort/betterment-csv-chrome/issues/51)."""
    fields = [c for c in layer.columns if layer[c].dtype.name != "geometry"]
    for c in _mixed(_texts(layer), rng):
        hit = layer[c].str.contains(",", na=False).to_numpy(dtype=bool)
        tail = fields[fields.index(c) :]
        if len(tail) < 2 or not _enough(hit.sum(), layer):
            continue
        rows = [
            row[0].split(",", 1) + [None if pd.isna(v) else str(v) for v in row[1:]]
            for row in layer.loc[hit, tail].itertuples(index=False, name=None)
        ]
        out = layer.copy()
        for j, name in enumerate(tail):
            s = layer[name].copy()
            raw = pd.Series([r[j] for r in rows], index=s.index[hit], dtype=object)
            if T.is_bool_dtype(s):
                new = raw.isin(["True", "true", "1"])
            elif _is_number(s):
                new = pd.to_numeric(raw, errors="coerce").astype(float)
                if T.is_integer_dtype(s):
                    new = np.trunc(new.where(new.abs() < 2**63))
                    s = s.astype("Int64") if new.isna().any() else s
            elif T.is_datetime64_any_dtype(s):
                new = pd.to_datetime(
                    raw, errors="coerce", format="ISO8601", utc=True
                ).dt.tz_convert(s.dt.tz)
            else:
                new, s = raw, s if isinstance(s.dtype, pd.StringDtype) else s.astype("string")
            s.loc[hit] = new.astype(s.dtype)
            out[name] = s
        return _done(out, c)
    return None


# Numbers, flags and categories


@fault
def decimals_dropped(layer, rng):
    """A decimal column is guessed to be integer and loses its fractions (https://github.com/ckan/datapusher/issues/33)."""
    return _one_column(
        layer, rng, [c for c in _numbers(layer) if T.is_float_dtype(layer[c])], np.trunc
    )


@fault
def zeros_become_null(layer, rng):
    """A truthiness test writes each real 0 as a blank (https://github.com/hmslincs/hmslincs/issues/433)."""
    return _one_column(layer, rng, _numbers(layer), lambda s: s.mask((s == 0).fillna(False)))


@fault
def parse_stops_at_thousands_separator(layer, rng):
    """A grouped number is read only up to its separator, so 12,345 becomes 12 and small ones survive (after https://github.com/deadlocker8/BudgetMaster/issues/731)."""

    def cut(v):
        return int(f"{int(v):,}".split(",")[0]) if 1000 <= abs(v) < np.inf else v

    columns = [
        c for c in _numbers(layer) if not re.search(r"id$|^id|key|code|node|year|zip", c, re.I)
    ]
    return _one_column(layer, rng, columns, lambda s: _each(s, cut))


@fault
def long_numbers_through_scientific_notation(layer, rng):
    """A spreadsheet saves long numbers as 7.53E+07, so their last digits are lost (https://github.com/kbroman/dataorg/issues/3)."""

    def damage(s):
        if _is_number(s):
            return _each(s, lambda v: int(float(f"{v:.2E}")) if 1e7 <= abs(v) < 1e18 else v)
        return _each(s, lambda v: f"{int(v):.2E}" if re.fullmatch(r"[1-9]\d{7,30}", v) else v)

    return _one_column(layer, rng, _numbers(layer) + _texts(layer), damage)


@fault
def flags_all_true(layer, rng):
    """Any non-empty text counts as true, so each false flag is loaded as true (https://github.com/apache/doris/issues/3831)."""
    pairs = [
        ("false", "true"),
        ("0", "1"),
        ("0.0", "1.0"),
        ("n", "y"),
        ("no", "yes"),
        ("f", "t"),
        ("non", "oui"),
    ]

    def damage(s):
        seen = {str(v).lower(): v for v in s.dropna().unique()}
        for no, yes in pairs:
            if {no, yes} <= set(seen) and s.dropna().isin([seen[no], seen[yes]]).mean() >= (
                0.95 if no.isalpha() else 1
            ):
                return _each(s, lambda v, yes=yes: seen[yes])
        return None

    return _one_column(
        layer,
        rng,
        [
            c
            for c in _columns(layer)
            if _is_number(layer[c]) or T.is_bool_dtype(layer[c]) or _is_text(layer[c])
        ],
        damage,
    )


@fault
def category_codes_from_other_batch(layer, rng):
    """One batch's category codes are decoded with the other batch's dictionary, giving valid but wrong labels

    (https://github.com/dask/fastparquet/issues/949)."""
    cut = int(len(layer) * rng.uniform(0.3, 0.6))

    def damage(s):
        if not 2 <= s.nunique() <= min(60, len(s) / 5):
            return None
        wrong = dict(
            zip(s.iloc[:cut].dropna().unique(), s.iloc[cut:].dropna().unique(), strict=False)
        )
        return pd.concat([_each(s.iloc[:cut], lambda v: wrong.get(v, v)), s.iloc[cut:]])

    return _one_column(layer, rng, _texts(layer), damage)


# Dates


@fault
def month_off_by_one(layer, rng):
    """A zero-based month number puts each date one month early (https://github.com/datalust/seq-tickets/issues/1185)."""
    return _one_column(
        layer, rng, _dates(layer), lambda s: _move_days(s, lambda d: d - pd.DateOffset(months=1))
    )


@fault
def excel_1904_epoch(layer, rng):
    """A 1904-based workbook is read as 1900-based, so dates are 1,462 days early (https://github.com/miraisolutions/xlconnect/issues/32)."""
    return _one_column(
        layer, rng, _dates(layer), lambda s: _move_days(s, lambda d: d - pd.Timedelta(days=1462))
    )


@fault
def dates_stamped_with_load_time(layer, rng):
    """Each row's date is overwritten with the moment of the load, here the newest in the column (https://github.com/ArchiveBox/ArchiveBox/issues/1511)."""

    def damage(s):
        values, pattern = s.dropna().unique(), _date_pattern(s)
        now = (
            max((v for v in values if _day(v, pattern)), key=lambda v: (_day(v, pattern), v))
            if pattern
            else max(values)
        )
        return _each(s, lambda v: now)

    return _one_column(layer, rng, _dates(layer), damage)


@fault
def unparsed_dates_coerced_to_null(layer, rng):
    """A wrongly guessed format with errors='coerce' nulls days past the 12th, or else afternoon times (https://github.com/pandas-dev/pandas/issues/25143)."""

    def damage(s):
        pattern = _date_pattern(s)
        if not pattern:
            return None
        late = [pd.notna(v) and (d := _day(v, pattern)) is not None and d.day > 12 for v in s]
        afternoon = s.str.contains(r"[T ](?:1[3-9]|2[0-3]):\d\d", na=False)
        for hit in (np.array(late, dtype=bool), afternoon.to_numpy(dtype=bool)):
            if _enough(hit.sum(), layer) and hit.sum() < s.notna().sum():
                return s.mask(hit)
        return None

    return _one_column(layer, rng, _dates(layer), damage)


# Rows


@fault
def null_key_rows_dropped(layer, rng):
    """A group-by drops each row whose key is null (https://github.com/geopandas/geopandas/issues/1814)."""
    for c in _mixed(_columns(layer), rng):
        lost = layer[c].isna()
        if _enough(lost.sum(), layer) and lost.mean() <= 0.6:
            return _done(layer[~lost].copy(), c)
    return None


@fault
def distinct_rows_deduplicated(layer, rng):
    """Different records are taken for duplicates because they share a place, or else a name (after https://github.com/apache/sedona/issues/69)."""
    keys = [layer.geometry.to_wkb()] + [
        layer[c] for c in _mixed(_texts(layer), rng) if layer[c].nunique() > 0.25 * len(layer)
    ]
    for key in keys:
        lost = key.duplicated() & key.notna()
        if _enough(lost.sum(), layer):
            return _done(layer[~lost].copy())
    return None


@fault
def spatial_join_fans_out(layer, rng):
    """Features where two zones overlap come out of a spatial join once per zone, each with its zone's label (https://github.com/geoparquet/geoparquet-io/issues/543)."""
    b = shapely.bounds(_geoms(layer))
    x = (b[:, 0] + b[:, 2]) / 2
    if not np.isfinite(x).any():
        return None
    start = rng.uniform(0.2, 0.6)
    low, high = np.nanquantile(x, [start, start + max(0.1, min(0.35, 30 / len(layer)))])
    hit = (x >= low) & (x <= high)
    if not _enough(hit.sum(), layer):
        return None
    rows = np.repeat(np.arange(len(layer)), 1 + hit)
    out = layer.iloc[rows].reset_index(drop=True).copy()
    zones = [
        c
        for c in _texts(layer)
        if 2 <= layer[c].nunique() <= len(layer) / 4
        and re.search(
            r"zip|borough|country|district|zone|ward|region|place|county|state|city", c, re.I
        )
    ]
    if not zones:
        return _done(out)
    c = _mixed(zones, rng)[0]
    common = [
        v
        for v, _ in Counter(
            list(layer.loc[hit, c].dropna()) or list(layer[c].dropna())
        ).most_common(2)
    ]
    second = np.r_[False, rows[1:] == rows[:-1]]
    out.loc[second, c] = _each(
        out.loc[second, c], lambda v: common[-1] if v == common[0] else common[0]
    )
    return _done(out, c)


# Geometry


@fault
def geocoder_default_point(layer, rng):
    """Addresses that fail to geocode all land on one default point in the middle of the area (https://github.com/cityofaustin/vision-zero/issues/378)."""
    g = _geoms(layer)
    points = np.flatnonzero(_of_type(g, (0,)))
    n = max(26, int(len(layer) * rng.uniform(0.05, 0.15)))
    if n > len(points) / 2:
        return None
    z = bool(shapely.has_z(g[points]).all())
    centre = np.median(shapely.get_coordinates(g[points], include_z=z), axis=0).round(5)
    g[rng.choice(points, n, replace=False)] = shapely.Point(centre)
    return _new_geoms(layer, g)


@fault
def minutes_read_as_decimals(layer, rng):
    """Degrees and minutes are read as decimal degrees, so 42 deg 30 min becomes 42.30 (https://github.com/akrherz/pyIEM/issues/108)."""
    g = _geoms(layer)
    points = _of_type(g, (0, 4))
    if not points.any():
        return None
    xyz = shapely.get_coordinates(g[points], include_z=True)
    whole = np.trunc(xyz[:, :2])
    xyz[:, :2] = whole + (xyz[:, :2] - whole) * 0.6
    g[points] = shapely.set_coordinates(g[points], xyz)
    return _new_geoms(layer, g)


@fault
def line_vertices_sorted(layer, rng):
    """Lines rebuilt from points get their vertices in longitude order, so they zigzag or run backwards (https://github.com/r-spatial/sf/issues/692)."""
    g, zigzags = _geoms(layer), 0
    for i in np.flatnonzero(_of_type(g, LINES)):
        parts = [list(p.coords) for p in shapely.get_parts(g[i])]
        zigzags += any(sorted(p) not in (p, p[::-1]) for p in parts)
        parts = [sorted(p) for p in parts]
        g[i] = (
            shapely.LineString(parts[0])
            if g[i].geom_type == "LineString"
            else shapely.MultiLineString(parts)
        )
    return _new_geoms(layer, g) if _enough(zigzags, layer) else None


@fault
def polygons_become_outlines(layer, rng):
    """Areas are exported as their closed boundary lines (https://github.com/aiomaster/WIWOSM/issues/8)."""
    g = _geoms(layer)
    areas = _of_type(g, AREAS)
    g[areas] = shapely.boundary(g[areas])
    return _new_geoms(layer, g)


@fault
def features_split_at_tile_edges(layer, rng):
    """Features read back from tiles stay cut at the tile edges, one row for each piece (https://github.com/OSGeo/gdal/issues/7979)."""
    g = _geoms(layer)
    shapes = _of_type(g, LINES + AREAS) & shapely.is_valid(g)
    if not _enough(shapes.sum(), layer):
        return None
    b = shapely.bounds(g)
    for zoom in range(2, 19):
        size = 360 / 2**zoom
        cells = np.floor(b / size)
        crossing = shapes & (cells[:, :2] != cells[:, 2:]).any(axis=1)
        if crossing.sum() >= max(30, 0.1 * len(layer)):
            break
    rows, pieces, split = [], [], 0
    for i, shape in enumerate(g):
        parts = []
        if crossing[i]:
            x0, y0, x1, y1 = cells[i].astype(int)
            if (x1 - x0 + 1) * (y1 - y0 + 1) <= 400:
                tiles = [
                    shapely.box(x * size, y * size, (x + 1) * size, (y + 1) * size)
                    for x in range(x0, x1 + 1)
                    for y in range(y0, y1 + 1)
                ]
                cut = shapely.intersection(shape, tiles)
                parts = list(cut[_of_type(cut, LINES if shape.area == 0 else AREAS)])
        split += len(parts) > 1
        parts = parts if len(parts) > 1 else [shape]
        rows += [i] * len(parts)
        pieces += parts
    return _set_geoms(layer.iloc[rows], pieces) if _enough(split, layer) else None


@fault
def lines_reversed(layer, rng):
    """An export reverses some lines but not their direction attributes (https://github.com/tyrasd/overpass-turbo/issues/507)."""
    g = _geoms(layer)
    hit = _of_type(g, LINES) & (rng.random(len(g)) < 0.5)
    g[hit] = shapely.reverse(g[hit])
    return _new_geoms(layer, g)

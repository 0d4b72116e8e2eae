"""Awkward values go through every pair of formats, and each comes back, or a refusal names it."""

import json
from contextlib import chdir
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from spatial_health import ConfigError, check
from spatial_health.sources import memory, reading
from spatial_health.sources.vector import geoarrow, records
from tests.writing import stored

ROWS = 5
AWKWARD = [
    *("007", "1000/01/15", "12:30", "2024-01-02", "1e5", "TRUE", "NULL", "nan", "=1+1", "7"),
    *("Müller", "北京 😀", 'a "b", c; d', "a\\b", "<a>&amp;", "#1", "9007199254740993"),
]
PADDED = ["  both  ", " left", "right ", "two\nlines", "tab\there"]
NAMES = ["fid", "geom", "OGC_FID", "name", "Straße", "geometry", "id", "select"]
ZONES = [UTC, *(timezone(timedelta(minutes=minutes)) for minutes in (120, -300, 345))]


def column(values):
    def with_nulls(values, nulls):
        return [None if row in nulls else value for row, value in enumerate(values)]

    filled = st.lists(values, min_size=ROWS, max_size=ROWS)
    return st.builds(with_nulls, filled, st.sets(st.integers(0, ROWS - 1), max_size=2))


def moments(unit, zones):
    def rounded(moment):
        return moment.replace(microsecond=moment.microsecond // unit * unit)

    return st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1), timezones=zones).map(rounded)  # noqa: DTZ001


words = st.sampled_from(AWKWARD) | st.text(
    st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8
)
whole_numbers = st.integers(-(2**63) + 1, 2**63 - 1) | st.sampled_from([2**53 + 1, 2**31, 0])
numbers = st.floats(allow_nan=False, allow_infinity=False)
KINDS = {
    "words": column(words),
    "no nulls": st.lists(words, min_size=ROWS, max_size=ROWS),
    "text": column(words | st.sampled_from(PADDED)),
    "any text": column(words | st.sampled_from([*PADDED, "", " ", "a\r\nb", "a\0b"])),
    "small": column(st.integers(-(10**9), 10**9)),
    "whole": column(whole_numbers),
    "number": column(numbers),
    "flag": column(st.booleans()),
    "day": column(st.dates(date(1901, 1, 1))),
    "time": column(moments(1000, st.none())),
    "zones": column(moments(1000, st.none() | st.sampled_from(ZONES))),
    "zone": st.sampled_from(ZONES).flatmap(lambda zone: column(moments(1000, st.just(zone)))),
    "fine": st.sampled_from(ZONES).flatmap(lambda zone: column(moments(1, st.just(zone)))),
    "utc": column(moments(1, st.just(UTC))),
    "bytes": column(st.binary(min_size=1, max_size=4)),
    "decimal": column(st.decimals(-(10**20), 10**20, places=4) | st.decimals(-99, 99, places=2)),
    "list": column(st.lists(st.integers(0, 9), min_size=1, max_size=2)),
    "mixed": column(
        words | whole_numbers | st.just(2**70) | numbers | st.booleans() | st.just({"a": [1]})
    ),
}
ARROW = "any text, whole, number, flag, day, time, zone, fine, bytes, decimal, list"
JSON = "any text, whole, number, flag, list, mixed"
# Each source, with the kinds of value that it can hold.
SOURCES = {
    "gpkg": (
        stored.through_gdal("a.gpkg", FID="n", GEOMETRY_NAME="shape"),
        "text, whole, number, flag, day, zones, zone, time, bytes",
    ),
    "fgb": (
        stored.through_gdal("a.fgb", SPATIAL_INDEX="NO"),
        "text, whole, number, flag, zones, zone, bytes",
    ),
    "gdb": (stored.through_gdal("a.gdb", driver="OpenFileGDB"), "text, small, number"),
    "shp": (stored.through_gdal("a.shp"), "words, whole, day"),
    "tab": (stored.through_gdal("a.tab", encoding="UTF-8"), "no nulls"),
    "parquet": (stored.parquet, ARROW),
    "delta": (stored.delta, "any text, whole, number, flag, day, utc, bytes, list"),
    "arrow": (stored.arrow, ARROW),
    "geopandas": (stored.frame, f"{ARROW}, zones, mixed"),
    "geojson": (stored.geojson, JSON),
    "geojsonl": (stored.geojson_lines, JSON),
    "esri": (stored.esri_json, JSON),
    "topojson": (stored.topojson, JSON),
    "zip": (stored.zipped, JSON),
    "csv": (stored.delimited("utf-8", ","), "text"),
    "tsv": (stored.delimited("utf-16", "\t"), "text"),
    "xlsx": (stored.workbook, "text, small, flag, day, time"),
    "kml": (stored.kml, "text"),
    "gml": (stored.gml, "text"),
    "gpx": (stored.gpx, "text"),
    "postgis": (stored.postgis, "text, whole, number, flag, day, time, utc, bytes, decimal"),
}

# The names that a source cannot be given.
RENAMED = {("delta", "geometry"), ("gdb", "select"), ("tab", "Straße")}
RENAMED |= {(source, "OGC_FID") for source in ("fgb", "shp", "tab")}


def is_same(given, found):
    """Whether `found` is that value, or text that says all of it."""
    if given is None or found is None:
        return given is found
    if isinstance(given, datetime):
        found = datetime.fromisoformat(found) if isinstance(found, str) else found
        return found.isoformat() == given.isoformat()
    if isinstance(given, date):
        return str(found) == str(given)
    if isinstance(given, Decimal):
        return Decimal(str(found)) == given
    if isinstance(found, str) and not isinstance(given, str):
        found = json.loads(found.lower() if isinstance(given, bool) else found)
        return (float(found) if isinstance(given, float) else found) == given
    return found == given


def is_kept(given, found):
    """Among values of other types, text that looks like one of them is quoted."""
    mixed = len({type(value) for value in given if value is not None}) > 1
    return len(given) == len(found) and all(
        is_same(one, other) or (mixed and json.dumps(one, ensure_ascii=False) == other)
        for one, other in zip(given, found, strict=True)
    )


@pytest.mark.parametrize("source", SOURCES)
@settings(max_examples=8, phases=[Phase.generate])
@given(data=st.data())
def test_each_value_comes_back_or_is_refused_by_name(source, data, shared_db):
    store, kinds = SOURCES[source]
    kinds = kinds.split(", ")
    names = [name for name in NAMES if (source, name) not in RENAMED]
    names = [*data.draw(st.permutations(names))[:3], *(f"c{i}" for i in range(len(kinds)))]
    columns = {name: data.draw(KINDS[kind]) for name, kind in zip(names, kinds, strict=False)}
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        # Small chunks, each of which may find another type for a column.
        patch.object(reading, "MAX_CHUNK_ROWS", 2),
        patch.object(records, "MAX_CHUNK_ROWS", 2),
        patch.object(memory, "MAX_CHUNK_ROWS", 2),
        patch.object(geoarrow, "MAX_CHUNK_ROWS", 2),
    ):
        batch = store(columns, shared_db) if source == "postgis" else store(columns)
        for output in ("clean.gpkg", "clean.parquet"):
            refusal = run(batch, shared_db if source == "postgis" else None, output)
            if refusal:
                (first, *_) = (
                    n for n, values in columns.items() if "a\0b" in values and repr(n) in refusal
                )
                assert (output, "would change the values" in refusal) == ("clean.gpkg", True), first
                continue
            found = stored.read_back(output)
            changed = {
                n: (v, found.get(n)) for n, v in columns.items() if not is_kept(v, found.get(n, []))
            }
            assert not changed, output


def run(batch, database, output):
    """The refusal, if there is one."""
    try:
        if database:
            database.check(table=batch, clean_rows=output, on_breach={"index": "warn"})
        else:
            check(batch, clean_rows=output, assume_srid=4326)
    except ConfigError as error:
        return str(error)
    return None

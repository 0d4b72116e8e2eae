"""Profiles merge: two halves give the whole."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spatial_health import Options, checks
from spatial_health.editions import facts as shape_facts
from spatial_health.editions.measure import EDITION, MOST_ROWS, assembled, without_edition
from spatial_health.geo import crs, wkt
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import assess
from spatial_health.inputs.caller import Caller
from spatial_health.inputs.opened import Inputs
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.places import NO_CRS
from spatial_health.model.profile import Profile
from spatial_health.model.rows import Row
from tests.support.approximate import nearly
from tests.support.geometries import BAD, SOUND, square

longitudes, latitudes = st.integers(-179, 170), st.integers(-70, 70)
geometries = st.one_of(
    st.sampled_from([*SOUND.values(), *(row for row, _ in BAD.values())]),
    st.builds(square, longitudes, latitudes, st.integers(1, 9), st.sampled_from([0, 4326, 3857])),
    st.builds(
        "SRID=4326;MULTIPOINT({} {},{} {})".format, longitudes, latitudes, longitudes, latitudes
    ),
)
batches = st.lists(geometries, max_size=30)
NO_CODE = crs.from_definition("+proj=laea +lat_0=48 +lon_0=9.37 +datum=WGS84")
frames = st.sampled_from([None, crs.from_srid(3857), NO_CODE])
MEASURES = (*checks.measures(), CHECKSUM)


def profile(rows, start=0, frame=None, most=MOST_ROWS, key="id"):
    values = np.array(wkt.to_wkb(rows), dtype=object)
    ids = pa.record_batch({"id": pa.array(range(start + 1, start + len(rows) + 1), pa.int64())})
    chunk = Chunk(
        shapes=values, row=lambda i: Row(id=str(start + i + 1)), crs=NO_CRS, attributes=ids
    )
    return Request(MEASURES, frame, key, most).of_rows(assess(chunk))


def facts(found, *, across_engines=False, left_out=()):
    """Every state as plain data. Each engine has its own hashes of attributes, and its own checksum."""
    states = {own.name: found[own].model_dump() for own in MEASURES if own is not EDITION}
    edition = assembled(found, Request(MEASURES))[EDITION].edition
    table = pd.DataFrame({name: edition[name] for name in shape_facts.TYPES if name != "reusable"})
    table = table.fillna(0).assign(id=edition.names(np.arange(len(edition)))).sort_values("id")
    if across_engines:  # only a file's kernel knows which rows are malformed
        table = table[~table.id.isin(left_out)]
    states["edition"] = {"rows": table.values.tolist(), "rate": edition.rate}
    for offender in states["faults"]["offenders"] if across_engines else ():
        if offender["reason"] == "self-intersection":  # of several spots, GEOS may give any
            offender["location"] = None
    states["columns"]["geometry"] = None  # its name
    return states | ({"checksum": None} if across_engines else {})


@given(batches, batches, frames)
def test_the_halves_of_a_file_merge_to_the_whole_in_either_order(one, other, frame):
    left, right = profile(one, 0, frame), profile(other, len(one), frame)
    assert facts(left.merge(right)) == facts(right.merge(left))
    assert facts(left.merge(right)) == nearly(facts(profile(one + other, 0, frame)), 1e-6)


@given(batches, batches, batches)
def test_merging_is_associative_and_nothing_is_its_identity(one, two, three):
    a, b, c = profile(one), profile(two, 100), profile(three, 200)
    assert facts(a.merge(b).merge(c)) == nearly(facts(a.merge(b.merge(c))), 1e-6)
    assert a.merge(Profile()) == a


@given(batches, frames)
def test_a_profile_survives_json(rows, frame):
    original = profile(rows, 0, frame)
    stored = Profile.model_validate_json(without_edition(original).model_dump_json())
    kept = [measure for measure in MEASURES if measure is not EDITION]
    assert [stored[measure] for measure in kept] == [original[measure] for measure in kept]


def in_table(database, frame, condition, most, key):
    database.execute(
        f"CREATE OR REPLACE VIEW half AS SELECT id, geom FROM halves WHERE {condition}"
    )
    with Inputs(Options(dsn=database.dsn, table="half"), Caller()) as inputs:
        return inputs.batch.measure(Request(MEASURES, frame, key, most))


def assert_laws_across_engines(database, one, other, frame, most=MOST_ROWS, key="id"):
    database.execute("DROP TABLE IF EXISTS halves CASCADE")
    database.load("halves", one + other)
    conditions = f"id <= {len(one)}", f"id > {len(one)}", "true"
    left, right, whole = (
        in_table(database, frame, condition, most, key) for condition in conditions
    )
    assert facts(left.merge(right)) == nearly(facts(whole), 1e-6)
    in_file = profile(one, 0, frame, most, key).merge(profile(other, len(one), frame, most, key))
    # PostGIS gives an arc's exact box, and a file that of its segments.
    bad = [str(n) for n, row in enumerate(one + other, 1) if row in [r for r, _ in BAD.values()]]
    ours, theirs = (facts(found, across_engines=True, left_out=bad) for found in (whole, in_file))
    assert ours == nearly(theirs, 0.01)
    return whole


@settings(max_examples=40)
@given(one=batches, other=batches, frame=frames)
def test_the_halves_of_a_table_merge_to_the_whole_which_is_that_of_a_file(
    shared_db, one, other, frame
):
    assert_laws_across_engines(shared_db, one, other, frame)


@pytest.mark.parametrize("key", ["id", None])
def test_so_do_they_where_rows_are_sampled(shared_db, key):
    corners = np.random.default_rng(0).uniform([-170, -60], [170, 60], (4000, 2)).tolist()
    rows = [square(x, y, 0.01, 4326) for x, y in corners]
    whole = assert_laws_across_engines(shared_db, rows[:900], rows[900:], None, 500, key)
    edition = assembled(whole, Request(MEASURES))[EDITION].edition
    assert (edition.rate, 430 < len(edition) < 570) == (0.125, True)

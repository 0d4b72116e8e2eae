"""Profiles merge: two halves give the whole."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from spatial_health import Options, checks
from spatial_health.geo import crs, wkt
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import assess
from spatial_health.measures.base import Request
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.places import NO_CRS
from spatial_health.model.profile import Profile
from spatial_health.model.rows import Row
from spatial_health.pipeline.inputs import Caller, Inputs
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


def profile(rows, start=0, frame=None):
    values = np.array(wkt.to_wkb(rows), dtype=object)
    chunk = Chunk(wkb=values, row=lambda i: Row(id=str(start + i + 1)), crs=NO_CRS)
    return Request(MEASURES, frame).of_rows(assess(chunk))


@given(batches, batches, frames)
def test_the_halves_of_a_file_merge_to_the_whole_in_either_order(one, other, frame):
    left, right = profile(one, 0, frame), profile(other, len(one), frame)
    assert left.merge(right) == right.merge(left) == profile(one + other, 0, frame)


@given(batches, batches, batches)
def test_merging_is_associative_and_nothing_is_its_identity(one, two, three):
    a, b, c = profile(one), profile(two, 100), profile(three, 200)
    assert a.merge(b).merge(c) == a.merge(b.merge(c))
    assert a.merge(Profile()) == a


@given(batches, frames)
def test_a_profile_survives_json(rows, frame):
    original = profile(rows, 0, frame)
    stored = Profile.model_validate_json(original.model_dump_json())
    assert [stored[measure] for measure in MEASURES] == [original[measure] for measure in MEASURES]


def in_table(database, frame, batch_id=None):
    with Inputs(Options(dsn=database.dsn, table="halves", batch_id=batch_id), Caller()) as inputs:
        return inputs.batch.measure(Request(MEASURES, frame))


@settings(max_examples=40)
@given(one=batches, other=batches, frame=frames)
def test_the_halves_of_a_table_merge_to_the_whole_which_is_that_of_a_file(
    shared_db, one, other, frame
):
    shared_db.execute("DROP TABLE IF EXISTS halves")
    shared_db.load("halves", one, batch="one")
    shared_db.load("halves", other, batch="other")
    left, right, whole = (in_table(shared_db, frame, batch) for batch in ("one", "other", None))
    assert left.merge(right).model_dump() == nearly(whole.model_dump(), 1e-6)

    in_file = profile(one + other, 0, frame)
    for measure in checks.measures():
        # PostGIS gives an arc's exact box, and a file that of its segments.
        assert whole[measure].model_dump() == nearly(in_file[measure].model_dump(), 0.01)

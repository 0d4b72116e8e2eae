"""Profiles merge: two halves give the whole."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from spatial_health import crs
from spatial_health.profile import NO_CRS, Profile, Row
from spatial_health.sources import Extras
from spatial_health.sources.geometry import wkt
from spatial_health.sources.geometry.judging import Chunk
from spatial_health.sources.geometry.profiler import profile_chunk
from spatial_health.sources.postgis.catalog import find_relation
from spatial_health.sources.postgis.connection import connect, snapshot
from spatial_health.sources.postgis.scan import Selection, profile_rows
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
frames = st.sampled_from([None, crs.from_srid(3857)])


def profile(rows, start=0, frame=None):
    values = np.array(wkt.to_wkb(rows), dtype=object)
    chunk = Chunk(wkb=values, row=lambda i: Row(id=str(start + i + 1)), crs=NO_CRS)
    return profile_chunk(chunk, Extras(frame=frame, checksum=True))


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
    assert Profile.model_validate_json(original.model_dump_json()) == original


@settings(max_examples=25)
@given(one=batches, other=batches, frame=frames)
def test_the_halves_of_a_table_merge_to_the_whole_and_count_as_a_file_does(
    shared_db, one, other, frame
):
    shared_db.execute("DROP TABLE IF EXISTS halves")
    shared_db.load("halves", one, batch="one")
    shared_db.load("halves", other, batch="other")
    with snapshot(lambda: connect(shared_db.dsn), statement_timeout=30, lock_timeout=5) as session:
        table = {"relation": find_relation(session, "halves"), "geometry_column": "geom"}
        left, right, whole = (
            profile_rows(
                session,
                Selection(**table, batch_column="ingestion_batch_id", batch_id=batch),
                assume_srid=None,
                extras=Extras(frame=frame, checksum=True),
            )
            for batch in ("one", "other", None)
        )
    assert left.merge(right) == whole

    def counts(found):
        groups = [g.model_dump(exclude={"extent", "framed"}) for g in found.groups]
        return found.faults, found.types, groups, [(row.id, row.reason) for row in found.offenders]

    assert counts(whole) == counts(profile(one + other))

"""The measure that collects a source's rows into an edition. It imports numpy only when it runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from spatial_health.common.wording import percent
from spatial_health.editions.gathered import Gathered
from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.profile import Profile
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition
    from spatial_health.geo.rows import Rows

MOST_ROWS, MOST_BYTES = 2_500_000, 900 << 20
"""Above either limit, an edition is sampled, since a database value cannot exceed 1 GB."""
SMALL_SAMPLE_ROWS, SMALL_SAMPLE_BYTES = 20_000, 16 << 20
"""Lower limits for a run with no baseline or threshold, where duplicates can only warn."""
CELLS = "cells"
"""The column with each tile's sample of values. See `cells.py`."""


class _Gather(Measure[Gathered]):
    """Gathers an edition. For a table, `sources/postgis/edition.py` fetches the rows instead."""

    name, state, reads_attributes = "edition", Gathered, True

    def of_rows(self, rows: "Rows", request: Request) -> Gathered:
        from spatial_health.editions import gathering

        return gathering.of_rows(rows, request)

    def of_tile(self, tile: Tile, request: Request) -> Gathered:
        import pyarrow as pa

        from spatial_health.geo.footprint import footprint
        from spatial_health.geo.rows import assess

        cells = pa.array([tile.cells if request.compares else None], pa.large_binary())
        values = pa.record_batch({"checksum": [str(tile.checksum)], CELLS: cells})
        row = replace(footprint(tile), attributes=values, generated_columns=(CELLS,))
        return self.of_rows(assess(row), request)

    def query(self, table: Table) -> Query:
        raise NotImplementedError

    def of_groups(self, groups: Sequence[Group], table: Table) -> Gathered:
        raise NotImplementedError


EDITION = _Gather()


def edition_of(profile: Profile | None) -> "Edition | None":
    """The profile's edition, or None if it is empty or not loaded."""
    found = profile[EDITION].edition if profile and EDITION in profile else None
    return found or None


def with_edition(profile: Profile, edition: "Edition") -> Profile:
    return Profile(states={**profile.states, EDITION.name: Gathered(edition=edition)})


def without_edition(profile: Profile) -> Profile:
    """The profile to store, without its rows. An empty state records that it had an edition."""
    states = dict(profile.states)
    if EDITION in profile:
        states[EDITION.name] = Gathered()
    if CHECKSUM in profile:
        states[CHECKSUM.name] = profile[CHECKSUM].model_copy(update={"portable": ()})
    return Profile(states=states)


def with_fingerprint(profile: Profile) -> Profile:
    """Add a lazy fingerprint. Tiles need none, since their checksum already covers their values."""
    if profile.tiles or not (edition := edition_of(profile)):
        return profile
    from spatial_health.editions import fingerprint

    lazily = cache(partial(fingerprint.of_edition, edition))
    own = profile[CHECKSUM].model_copy(update={"portable": (lazily,)})
    return Profile(states={**profile.states, CHECKSUM.name: own})


def assembled(profile: Profile, request: Request) -> Profile:
    """Build the edition from its parts, once all rows are read and the format is known."""
    if EDITION not in profile:
        return profile
    from spatial_health.editions import gathering

    if request.cache:  # first, so that the edition's arrays can reuse its memory
        request.cache.forget()
    return with_edition(profile, gathering.assembled(profile[EDITION], profile, request))


def of_a_sample(edition: "Edition") -> str:
    limits = f"{MOST_ROWS:,} rows or {MOST_BYTES >> 20} MB"
    return f"the layer exceeds {limits}, so only a sample of {percent(edition.rate)} is kept"

"""The measure that gathers a source's rows into an edition. It loads no numpy until it runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from spatial_health.common.wording import percent
from spatial_health.measures.base import Group, Measure, Query, Request, Table
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.model.base import State
from spatial_health.model.profile import Profile
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.editions.edition import Edition
    from spatial_health.geo.rows import Rows

MOST_ROWS, MOST_BYTES = 2_500_000, 900 << 20
"""Past either, an edition is a sample. A database takes no piece of over 1 GB."""
ROWS_FOR_A_GLANCE, BYTES_FOR_A_GLANCE = 20_000, 16 << 20
"""With nothing to compare with and no limit, repeats only warn, and this many are enough."""
_OF_A_TILE, _ROOM = "checksum", 1.15


class Gathered(State):
    """While a source is read it has `parts`. Then it has the `edition`. Neither is ever JSON."""

    rows: int = 0
    size: int = 0
    """Of all rows that were read, in bytes."""
    most_rows: int = 0
    most_bytes: int = 0
    parts: tuple[Any, ...] = ()
    edition: Any = None

    def rate_of(self, rows: int) -> float:
        """The share of so many rows that fits the limits."""
        own = (part.rate for part in self.parts)
        return min(self.most_rows / (rows or 1), self.most_bytes / (self.size or 1), 1, *own)

    def merge(self, other: "Gathered") -> "Gathered":
        both = Gathered(
            rows=self.rows + other.rows,
            size=self.size + other.size,
            most_rows=max(self.most_rows, other.most_rows),
            most_bytes=max(self.most_bytes, other.most_bytes),
            parts=self.parts + other.parts,
        )
        # Thinning copies every row, so it waits until there is much to gain.
        rate = both.rate_of(round(both.rows / _ROOM))
        if rate == 1 or sum(map(len, both.parts)) < _ROOM * rate * both.rows:
            return both
        return both.model_copy(update={"parts": tuple(part.thinned(rate) for part in both.parts)})


class _Gather(Measure[Gathered]):
    """It is no part of a table's scan: `sources/postgis/edition.py` fetches those rows."""

    name, state, reads_attributes = "edition", Gathered, True

    def of_rows(self, rows: "Rows", request: Request) -> Gathered:
        from spatial_health.editions import gathering

        return gathering.of_rows(rows, request)

    def of_tile(self, tile: Tile, request: Request) -> Gathered:
        import pyarrow as pa

        from spatial_health.geo.footprint import footprint
        from spatial_health.geo.rows import assess

        values = pa.record_batch({_OF_A_TILE: [str(tile.checksum)]})
        return self.of_rows(assess(replace(footprint(tile), attributes=values)), request)

    def query(self, table: Table) -> Query:
        raise NotImplementedError

    def of_groups(self, groups: Sequence[Group], table: Table) -> Gathered:
        raise NotImplementedError


EDITION = _Gather()


def edition_of(profile: Profile | None) -> "Edition | None":
    """None if its rows are not at hand, or if it has none."""
    found = profile[EDITION].edition if profile and EDITION in profile else None
    return found or None


def with_edition(profile: Profile, edition: "Edition") -> Profile:
    return Profile(states={**profile.states, EDITION.name: Gathered(edition=edition)})


def without_edition(profile: Profile) -> Profile:
    """As a report or the ledger keeps it. The empty state says that it had one."""
    states = dict(profile.states)
    if EDITION in profile:
        states[EDITION.name] = Gathered()
    if CHECKSUM in profile:
        states[CHECKSUM.name] = profile[CHECKSUM].model_copy(update={"portable": ()})
    return Profile(states=states)


def with_fingerprint(profile: Profile) -> Profile:
    """Tiles need none, since their checksum is of their values already."""
    if profile.tiles or not (edition := edition_of(profile)):
        return profile
    from spatial_health.editions import fingerprint

    lazily = cache(partial(fingerprint.of_edition, edition))
    own = profile[CHECKSUM].model_copy(update={"portable": (lazily,)})
    return Profile(states={**profile.states, CHECKSUM.name: own})


def assembled(profile: Profile, request: Request) -> Profile:
    """Once all rows are in, and the profile says how they were stored."""
    if EDITION not in profile:
        return profile
    from spatial_health.editions import gathering

    return with_edition(profile, gathering.assembled(profile, request))


def of_a_sample(edition: "Edition") -> str:
    limits = f"{MOST_ROWS:,} rows or {MOST_BYTES >> 20} MB"
    return (
        f"only a sample of {percent(edition.rate)} of the rows is kept, since it has over {limits}"
    )

"""Cache keys for a table's rows, hashed in PostgreSQL so that only the hashes are transferred."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spatial_health.common import hashing
from spatial_health.common.statements import Template
from spatial_health.geo.arrays import Mask
from spatial_health.measures.base import Column, Measure, Table
from spatial_health.model.profile import Profile
from spatial_health.sources.postgis.connection import Session
from spatial_health.sources.postgis.scan import named_columns
from spatial_health.sources.postgis.selection import Selection

_HASHES = {
    **dict.fromkeys(("int2", "int4"), "hashint4extended({}, {})"),
    **dict.fromkeys(("float4", "float8"), "hashfloat8extended({}, {})"),
    **dict.fromkeys(("timestamp", "timestamptz"), "timestamp_hash_extended({}, {})"),
}
_OF_TEXT = 'hashtextextended({}::text COLLATE "C", {})'
_LAYOUT = [("shape", ">i8"), ("row", ">i8"), ("page", ">u4"), ("slot", ">u2")]
_MOST_ROWS = 20_000_000
"""All keys are sent as one value, which PostgreSQL limits to 1 GB."""


def variables(table: Table, columns: Sequence[Column], row_id: str) -> dict[str, object]:
    """SQL for the keys. They also hash column names and types, and the geometry read options."""

    def term(value: str, name: str, kind: str) -> str:
        seed = hashing.of_name(f"{name} {kind}")
        # The hash of the float 0 is the seed itself, so a null needs another.
        return f"coalesce({_HASHES.get(kind, _OF_TEXT).format(value, seed)}, -{seed})"

    terms = [term(column.stable, column.name, column.type) for column in columns]
    if row_id not in [column.sql for column in columns]:
        terms.append(term(row_id, "", "text"))
    terms.append(str(hashing.of_name(row_id)))  # so that another id column misses the cache
    reading = 2 * table.assume_srid + table.spherical + 1
    return {
        "shape_key": Template(f"hash_array_extended(ARRAY[:geometry::bytea], {reading})"),
        "values_key": Template(f"({' # '.join(terms)})"),
        "row_key": Template("shape_key # values_key"),
    }


@dataclass(frozen=True)
class Keys:
    """The cache keys of every row of a selection."""

    rows: Any
    """A numpy array of `_LAYOUT`."""
    selection: Selection
    variables: dict[str, object]
    profile: Profile
    """The measures that were aggregated by the same query."""

    def of(self, kind: str) -> hashing.Hashes:
        return np.asarray(self.rows[kind].astype(np.int64).view(np.uint64))

    def narrowed(self, kind: str, rows: Mask) -> Selection:
        """Narrow the selection to `rows`, which must include every row that shares their keys."""
        key = ":shape_key" if kind == "shape" else "(:shape_key # :values_key)"
        only = f"{key} = ANY (:'narrowed_keys'::bigint[])"
        own = self.rows[rows]
        more = self.variables | {"narrowed_keys": as_array(own[kind].tolist())}
        if _has_ctids(self.selection):  # a ctid lookup avoids a second full scan
            only = f"ctid = ANY (:'addresses'::tid[]) AND {only}"
            ctids = own[["page", "slot"]].tolist()
            more["addresses"] = as_array([f'"({page},{slot})"' for page, slot in ctids])
        return self.selection.narrowed(only, **more)


def as_array(values: Sequence[object]) -> str:
    return "{" + ",".join(map(str, values)) + "}"


def _has_ctids(selection: Selection) -> bool:
    return selection.relation.kind in "rmp" and selection.relation.has_system_columns


def of_first_shapes(
    session: Session, selection: Selection, of_keys: dict[str, object], rows: int
) -> hashing.Hashes:
    (found,) = session.fetch("first_keys", **selection.variables | of_keys, rows=rows)
    return np.array(found.keys or [], np.int64).view(np.uint64)


def read(
    session: Session,
    selection: Selection,
    table: Table,
    of_keys: dict[str, object],
    measures: Sequence[Measure[Any]],
    most_rows: int,
) -> Keys | None:
    """Read the keys, and sum `measures`. None if too many rows, or one that PostGIS cannot judge."""
    most_rows = min(most_rows, _MOST_ROWS)
    queries = [measure.query(table) for measure in measures]
    facts = {name: fact for query in queries for name, fact in query.facts.items()}
    sums = {name: value for query in queries for name, value in query.sums.items()}
    ctid = "tidsend(ctid)" if _has_ctids(selection) else "'\\x000000000000'::bytea"
    (found,) = session.fetch(
        "keys",
        **selection.variables | of_keys,
        address=Template(ctid),
        facts=named_columns(facts),
        sums=Template(", ".join(f"sum({value})::text" for value in sums.values()) or "NULL"),
        most_rows=most_rows + 1,
    )
    if found.undecided or not 0 < found.features <= most_rows:
        return None
    totals = (own and int(own) for own in found.sums)
    group = {"features": found.features, **dict(zip(sums, totals, strict=False))}
    profile = Profile(states={own.name: own.of_groups([group], table) for own in measures})
    return Keys(np.frombuffer(found.keys, _LAYOUT), selection, of_keys, profile)

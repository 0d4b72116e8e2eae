"""The rows whose geometry is missing, empty or invalid."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from spatial_health.common import statements
from spatial_health.geo import faults
from spatial_health.measures.base import Group, Measure, Query, Request, Table, id_of
from spatial_health.model.profile import Faults
from spatial_health.model.rows import MAX_OFFENDERS, Offender
from spatial_health.model.tiles import Tile

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

IS_BAD = "finding IS NOT NULL OR place IS NULL OR place = 'non_finite'"


class _Faults(Measure[Faults]):
    name, state = "faults", Faults

    def of_rows(self, rows: "Rows", request: Request) -> Faults:
        first = sorted(rows.faults)[:MAX_OFFENDERS]
        found = Faults(
            by_reason=Counter(reason for reason, _ in rows.faults.values()),
            offenders=tuple(rows.offender(i, rows.faults[i][0]) for i in first),
        )
        return self.merged([found])

    def of_tile(self, tile: Tile, request: Request) -> Faults:
        return Faults()  # a tile records its own faults

    def query(self, table: Table) -> Query:
        return Query(
            keys={
                "type": "type",
                "place": "place",
                "finding": "finding",
                "id": f"CASE WHEN {IS_BAD} THEN row_id END",
            },
            minimums={"xmin": "xmin", "ymin": "ymin"},
            summary=statements.read("postgis/faults"),
        )

    def of_groups(self, groups: Sequence[Group], table: Table) -> Faults:
        return self.merged(map(_of_group, groups))


def fault_in_table(
    geometry_type: str | None, place: str | None, finding: str | None
) -> faults.Fault:
    """The fault of a bad row, from what the scan found."""
    if geometry_type is None:
        return faults.MISSING, None
    if place == "non_finite":
        return faults.NON_FINITE, None
    fault = faults.from_geos(finding) if finding else (faults.EMPTY, None)
    # In WKB, POINT(NaN NaN) is the empty point. Only newer versions of GEOS call it invalid.
    return (faults.EMPTY, None) if place is None and fault[0] == faults.NON_FINITE else fault


def _of_group(group: Group) -> Faults:
    reason, spot = fault_in_table(group["type"], group["place"], group["finding"])
    offenders: tuple[Offender, ...] = ()
    if group["id"] is not None:
        has_box = group["place"] and reason != faults.NON_FINITE
        corner = (group["xmin"], group["ymin"]) if has_box else None
        offender = Offender(id=id_of(group["id"]), reason=reason, location=spot or corner)
        offenders = (offender,) * min(group["features"], MAX_OFFENDERS)
    return Faults(by_reason={reason: group["features"]}, offenders=offenders)


FAULTS = _Faults()

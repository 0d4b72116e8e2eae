"""Builds the SQL or the command that undoes a fault. Fixes are shown, never run."""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from spatial_health.common.quoting import NO_BATCH_ID, batch_id_sql, shell, sql_quoted
from spatial_health.common.wording import plural
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.scope import Scope
from spatial_health.geo.crs import horizontal, same
from spatial_health.geo.geodesy import Box
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources import StoredTable

_TYPE_WITH_SRID = re.compile(r"(.+\(\w+,)\d+\)")
_ROW_HASH = "('x' || left(encode(sha256(ST_AsBinary({})), 'hex'), 6))::bit(24)::int"


@dataclass(frozen=True)
class Fix:
    command: str
    effect: str
    """A sentence for the cause's message."""


def _numbers(*values: float) -> list[str]:
    return [f"{value + 0.0:.15g}" for value in values]


def _in_boxes(scope: Scope, sides: list[str]) -> list[str]:
    """SQL conditions on a row's bounding box. `sides` is the SQL for xmin, ymin, xmax, ymax."""

    def within(box: Box) -> str:
        parts = zip(sides, (">=", ">=", "<=", "<="), _numbers(*box), strict=True)
        return " AND ".join(map(" ".join, parts))

    conditions = [within(scope.within)] if scope.within else []
    return conditions + ([f"NOT ({within(scope.not_within)})"] if scope.not_within else [])


def _only_the_label_is_wrong(hypothesis: Hypothesis, scope: Scope) -> bool:
    return hypothesis.relabels_as(scope.wanted) or hypothesis.relabels_as(scope.relabel_as)


@dataclass(frozen=True, kw_only=True)
class TableTarget(StoredTable):
    first_row: Callable[[str], tuple[int, ...]]
    """Runs a query on the data as it was checked."""

    @property
    def _column(self) -> str:
        return sql_quoted(self.column, '"')

    @property
    def _geometry(self) -> str:
        return self._column + ("::geometry" if self.geography else "")

    def _where(self, scope: Scope, *more: str) -> str | None:
        """A WHERE clause that matches nothing once the rows' checksum has changed."""
        conditions = list(more)
        if self.batch:
            column, batch_id = self.batch
            column = sql_quoted(column, '"')
            column = batch_id_sql(column) if batch_id == NO_BATCH_ID else column
            conditions.append(column + " = " + sql_quoted(batch_id, "'"))
        if scope.mixed:
            unlabelled = "0, " if self.assume_srid and self.assume_srid == scope.label.srid else ""
            conditions.append(f"ST_SRID({self._geometry}) IN ({unlabelled}{scope.label.srid or 0})")
        sides = [f"ST_{side}({self._geometry})" for side in ("XMin", "YMin", "XMax", "YMax")]
        conditions += _in_boxes(scope, sides) or [f"{self._column} IS NOT NULL"]
        picked = " AND ".join(conditions)
        total = f"sum({_ROW_HASH.format(self._geometry)})"
        rows = f"FROM {self.table} WHERE {picked}"
        count, checksum = self.first_row(f"SELECT count(*), {total} {rows}")
        if count != scope.rows:  # PostGIS gives a curve or a broken geometry another box
            return None
        return f"WHERE {picked} AND (SELECT {total} {rows}) = {checksum}"

    def undo(self, hypothesis: Hypothesis, scope: Scope) -> Fix | None:
        real = hypothesis.crs.srid
        wanted = scope.wanted.srid if scope.wanted.definition else real
        lacks_srid = scope.mixed and not scope.label.srid and scope.label != NO_CRS
        if not (real and wanted) or lacks_srid:
            return None
        if fix := self._relabel(hypothesis, scope):
            return fix
        if not (where := self._where(scope)):
            return None
        value = self._moved(hypothesis)
        if hypothesis.kind == "wrong_crs" or (self.assume_srid and real != wanted):
            value = f"ST_SetSRID({value}, {real})"
        if real != wanted:
            value = f"ST_Transform({value}, {wanted})"
        return Fix(
            f"UPDATE {self.table} SET {self._column} = {value} {where};",
            f"The fix updates {plural(scope.rows, 'row')}.",
        )

    def _moved(self, hypothesis: Hypothesis) -> str:
        value, (a, _, _, d) = self._geometry, hypothesis.matrix
        if hypothesis.kind == "axes_swapped":
            return f"ST_FlipCoordinates({value})"
        if hypothesis.kind == "longitudes_0_360":
            return (
                f"CASE WHEN ST_XMax({value}) > 180 THEN ST_ShiftLongitude({value}) ELSE {value} END"
            )
        if hypothesis.kind == "shifted":
            return f"ST_Translate({value}, {', '.join(_numbers(*hypothesis.offset))})"
        return value if (a, d) == (1, 1) else f"ST_Scale({value}, {', '.join(_numbers(a, d))})"

    def _relabel(self, hypothesis: Hypothesis, scope: Scope) -> Fix | None:
        """A fix that only sets the SRID, if that is enough and the column can take it."""
        if not _only_the_label_is_wrong(hypothesis, scope):
            return None
        srid = hypothesis.crs.srid
        typed = _TYPE_WITH_SRID.fullmatch(self.column_type)
        value = f"ST_SetSRID({self._geometry}, {srid})"
        if self.geography and not horizontal(hypothesis.crs).is_geographic:
            return None
        if not typed and (where := self._where(scope, f"ST_SRID({self._geometry}) <> {srid}")):
            command = f"UPDATE {self.table} SET {self._column} = {value} {where};"
        elif typed and self.batch is None:
            retyped = f"{self._column} TYPE {typed[1]}{srid})"
            command = f"ALTER TABLE {self.table} ALTER {retyped} USING {value};"
        else:  # the column has one SRID for all its batches
            return None
        return Fix(command, f"The fix relabels {plural(scope.rows, 'row')}.")

    def drop(self, scope: Scope) -> Fix | None:
        if not (where := self._where(scope)):
            return None
        copy = f"spatial_health_removed_{zlib.crc32(where.encode()):08x}"
        return Fix(
            f"CREATE TABLE IF NOT EXISTS {copy} AS TABLE {self.table} WITH NO DATA; "
            f"WITH removed AS (DELETE FROM {self.table} {where} RETURNING *) "
            f"INSERT INTO {copy} TABLE removed;",
            f"The fix moves {plural(scope.rows, 'row')} to the table {copy}.",
        )


@dataclass(frozen=True)
class FileTarget:
    """Builds fixes for files. They write new GeoPackages and leave the inputs unchanged."""

    command: list[str]
    """`spatial-health correct`, with the files and how to read them."""
    stem: str
    """The path prefix of the output files."""

    def _fix(self, scope: Scope, steps: dict[str, str | None], effect: str) -> Fix | None:
        if scope.mixed:  # the command cannot pick rows by their CRS
            return None
        boxes = {"--within": scope.within, "--not-within": scope.not_within}
        steps = steps | {flag: ",".join(_numbers(*box)) for flag, box in boxes.items() if box}
        steps["--output"] = fixed = f"{self.stem}_fixed.gpkg"
        words = [word for step in steps.items() for word in step if word is not None]
        return Fix(
            shell([*self.command, *words]),
            f"The fix writes {fixed}, with {plural(scope.rows, 'row')} {effect}.",
        )

    def undo(self, hypothesis: Hypothesis, scope: Scope) -> Fix | None:
        steps: dict[str, str | None] = {}
        if hypothesis.kind == "longitudes_0_360":
            steps["--wrap-longitudes"] = None
        elif hypothesis.kind != "wrong_crs":
            steps["--affine"] = ",".join(_numbers(*hypothesis.matrix, *hypothesis.offset))
        if not same(hypothesis.crs, scope.label):
            steps["--from-crs"] = _srs(hypothesis.crs)
        relabel = _only_the_label_is_wrong(hypothesis, scope)
        if scope.wanted.definition and not (relabel or same(hypothesis.crs, scope.wanted)):
            steps["--to-crs"] = _srs(scope.wanted)
        return self._fix(scope, steps, "relabelled" if relabel else "corrected")

    def drop(self, scope: Scope) -> Fix | None:
        removed = f"{self.stem}_removed.gpkg"
        return self._fix(scope, {"--set-aside": removed}, f"moved to {removed}")


def _srs(crs: Crs) -> str:
    return " ".join((crs.definition or "").split())


Target = TableTarget | FileTarget

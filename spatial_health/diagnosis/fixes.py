"""The SQL or the ogr2ogr command that undoes a fault. They are only ever shown."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from spatial_health.common.quoting import shell, sql_quoted
from spatial_health.common.wording import plural
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.diagnosis.sampling import ROW_HASH_SQL
from spatial_health.diagnosis.scope import Scope
from spatial_health.geo.crs import horizontal, same
from spatial_health.geo.geodesy import Box
from spatial_health.model.places import NO_CRS, Crs
from spatial_health.sources import Storage, StoredFile, StoredTable

_MOST_FILES = 12
_TYPE_WITH_SRID = re.compile(r"(.+\(\w+,)\d+\)")


@dataclass(frozen=True)
class Fix:
    command: str
    effect: str
    """A sentence for the cause's message."""


def _numbers(*values: float) -> list[str]:
    return [f"{value + 0.0:.15g}" for value in values]


def _in_boxes(scope: Scope, sides: list[str]) -> list[str]:
    """The conditions on a row's place. `sides` is the SQL for its xmin, ymin, xmax and ymax."""

    def within(box: Box) -> str:
        parts = zip(sides, (">=", ">=", "<=", "<="), _numbers(*box), strict=True)
        return " AND ".join(map(" ".join, parts))

    conditions = [within(scope.within)] if scope.within else []
    return conditions + ([f"NOT ({within(scope.not_within)})"] if scope.not_within else [])


def _only_the_label_is_wrong(hypothesis: Hypothesis, scope: Scope) -> bool:
    right_labels = filter(None, (scope.wanted, scope.relabel_as))
    return hypothesis.kind == "wrong_crs" and any(same(hypothesis.crs, c) for c in right_labels)


class TableTarget(StoredTable):
    @property
    def _column(self) -> str:
        return sql_quoted(self.column, '"')

    @property
    def _geometry(self) -> str:
        return self._column + ("::geometry" if self.geography else "")

    def _where(self, scope: Scope, *more: str) -> str:
        """Picks the rows, and only for as long as they are what was diagnosed."""
        conditions = list(more)
        if self.batch:
            column, batch_id = self.batch
            conditions.append(sql_quoted(column, '"') + " = " + sql_quoted(batch_id, "'"))
        if scope.mixed:
            unlabelled = "0, " if self.assume_srid and self.assume_srid == scope.label.srid else ""
            conditions.append(f"ST_SRID({self._geometry}) IN ({unlabelled}{scope.label.srid or 0})")
        sides = [f"ST_{side}({self._geometry})" for side in ("XMin", "YMin", "XMax", "YMax")]
        conditions += _in_boxes(scope, sides) or [f"{self._column} IS NOT NULL"]
        picked = " AND ".join(conditions)
        checksum = f"SELECT sum({ROW_HASH_SQL.format(self._geometry)}) FROM {self.table}"
        return f"WHERE {picked} AND ({checksum} WHERE {picked}) = {scope.checksum}"

    def undo(self, hypothesis: Hypothesis, scope: Scope) -> Fix | None:
        real = hypothesis.crs.srid
        wanted = scope.wanted.srid if scope.wanted.definition else real
        if not (real and wanted) or (
            scope.mixed and not scope.label.srid and scope.label != NO_CRS
        ):
            return None
        if _only_the_label_is_wrong(hypothesis, scope) and (
            fix := self._relabel(hypothesis, scope)
        ):
            return fix
        value = self._moved(hypothesis)
        if hypothesis.kind == "wrong_crs" or (self.assume_srid and real != wanted):
            value = f"ST_SetSRID({value}, {real})"
        if real != wanted:
            value = f"ST_Transform({value}, {wanted})"
        return Fix(
            f"UPDATE {self.table} SET {self._column} = {value} {self._where(scope)};",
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
        """None if the column cannot take the right label."""
        srid, typed = hypothesis.crs.srid, _TYPE_WITH_SRID.fullmatch(self.column_type)
        value = f"ST_SetSRID({self._geometry}, {srid})"
        if self.geography and not horizontal(hypothesis.crs).is_geographic:
            return None
        if not typed:
            where = self._where(scope, f"ST_SRID({self._geometry}) <> {srid}")
            command = f"UPDATE {self.table} SET {self._column} = {value} {where};"
        elif self.batch is None:
            retyped = f"{self._column} TYPE {typed[1]}{srid})"
            command = f"ALTER TABLE {self.table} ALTER {retyped} USING {value};"
        else:  # the column has one SRID for all its batches
            return None
        return Fix(command, f"The fix relabels {plural(scope.rows, 'row')}.")

    def drop(self, scope: Scope) -> Fix | None:
        where = self._where(scope)
        copy = f"spatial_health_removed_{zlib.crc32(where.encode()):08x}"
        return Fix(
            f"CREATE TABLE IF NOT EXISTS {copy} AS TABLE {self.table} WITH NO DATA; "
            f"WITH removed AS (DELETE FROM {self.table} {where} RETURNING *) "
            f"INSERT INTO {copy} TABLE removed;",
            f"The fix moves {plural(scope.rows, 'row')} to the table {copy}.",
        )


@dataclass(frozen=True)
class FileTarget:
    """The commands write new GeoPackages in the working folder, and leave the inputs as they are."""

    inputs: list[StoredFile]

    def _name(self, ending: str) -> str:
        stem = re.sub(r"\W+", "_", Path(self.inputs[0].path).name.partition(".")[0])
        return f"{stem if len(self.inputs) == 1 else 'batch'}_{ending}"

    def _gather(self, name: str, step: list[str]) -> list[list[str]]:
        """Copies every input into one layer."""
        commands: list[list[str]] = []
        for source in self.inputs:
            opening = [w for pair in source.open_options.items() for w in ("-oo", "=".join(pair))]
            files = [f"{name}.gpkg", source.path, *filter(None, [source.layer])]
            mode = ["-addfields"] if commands else ["-overwrite", "-nlt", "GEOMETRY"]
            commands.append(["ogr2ogr", *mode, "-nln", name, *opening, *step, *files])
        return commands

    def _sort_out(self, scope: Scope, into: str, step: list[str]) -> list[list[str]]:
        """Copies the rows of `scope` through `step` to the layer `into`, and the rest as they are.

        It goes by way of a GeoPackage, where SQL can pick rows: `-spat` would lose those that have
        no geometry, and has no opposite.
        """
        fixed, unsorted = self._name("fixed"), self._name("unsorted_copy")
        sides = [f"ST_{side}(geom)" for side in ("MinX", "MinY", "MaxX", "MaxY")]
        picked = f"coalesce({' AND '.join(_in_boxes(scope, sides))}, 0)"

        def copy(mode: str, name: str, *more: str) -> list[str]:
            files = [f"{name}.gpkg", f"{unsorted}.gpkg"]
            return ["ogr2ogr", mode, "-preserve_fid", "-nln", name, *more, *files]

        first, *others = self._gather(unsorted, ["-a_srs", _srs(scope.label)])
        return [
            [first[0], "-lco", "GEOMETRY_NAME=geom", *first[1:]],
            *others,
            copy("-overwrite", fixed, "-where", f"NOT {picked}"),
            copy("-append" if into == fixed else "-overwrite", into, *step, "-where", picked),
            ["rm", f"{unsorted}.gpkg"],
        ]

    def _fix(self, scope: Scope, commands: list[list[str]], effect: str) -> Fix | None:
        if scope.mixed or len(self.inputs) > _MOST_FILES:  # ogr2ogr cannot pick rows by their CRS
            return None
        return Fix(
            " && ".join(map(shell, commands)),
            f"The fix writes {self._name('fixed')}.gpkg, with {plural(scope.rows, 'row')} {effect}.",
        )

    def undo(self, hypothesis: Hypothesis, scope: Scope) -> Fix | None:
        real, fixed = _srs(hypothesis.crs), self._name("fixed")
        wanted = _srs(scope.wanted) if scope.wanted.definition else real
        relabel = _only_the_label_is_wrong(hypothesis, scope)
        step = (
            ["-a_srs", real]
            if relabel or same(hypothesis.crs, scope.wanted) or real == wanted
            else ["-s_srs", real, "-t_srs", wanted]
        )
        if hypothesis.kind == "longitudes_0_360":
            step = ["-wrapdateline", "-s_srs", real, "-t_srs", wanted]
        elif hypothesis.kind != "wrong_crs":
            # Three control points give the change in plain x and y, whatever the CRS's axis order.
            (a, b, c, d), (dx, dy) = hypothesis.matrix, hypothesis.offset
            for x, y in ((0, 0), (1000, 0), (0, 1000)):
                step += ["-gcp", *_numbers(x, y, a * x + b * y + dx, c * x + d * y + dy)]
            step += ["-order", "1"]
        commands = self._gather(fixed, step) if scope.whole else self._sort_out(scope, fixed, step)
        return self._fix(scope, commands, "relabelled" if relabel else "corrected")

    def drop(self, scope: Scope) -> Fix | None:
        removed = self._name("removed")
        return self._fix(scope, self._sort_out(scope, removed, []), f"moved to {removed}.gpkg")


def _srs(crs: Crs) -> str:
    return " ".join((crs.definition or "").split())


Target = TableTarget | FileTarget


def target_of(storage: Storage | None) -> Target | None:
    if isinstance(storage, StoredTable):
        return TableTarget(**vars(storage))
    return FileTarget(storage) if storage else None

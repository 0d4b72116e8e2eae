"""The SQL or the ogr2ogr command that undoes a fault. They are only ever shown."""

import re
from dataclasses import dataclass
from pathlib import Path

from spatial_health.common.quoting import shell, sql_quoted
from spatial_health.diagnosis.hypotheses import Hypothesis
from spatial_health.geo.crs import same
from spatial_health.geo.geodesy import Box
from spatial_health.model.places import Crs
from spatial_health.sources import Storage, StoredFile, StoredTable

_MOST_FILES = 12


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The rows that a fix is for."""

    label: Crs
    """The CRS that they declare."""
    wanted: Crs
    """The CRS that they are to end up in."""
    mixed: bool = False
    """Whether the batch has rows of other labels."""
    sound: Box | None = None
    """Rows that touch this box are right as they are."""
    wrong: Box | None = None


def _numbers(*values: float) -> list[str]:
    return [f"{value + 0.0:.15g}" for value in values]


class TableTarget(StoredTable):
    @property
    def _geometry(self) -> str:
        return sql_quoted(self.column, '"') + ("::geometry" if self.geography else "")

    def _where(self, scope: Scope, *more: str) -> str:
        conditions = list(more)
        if self.batch:
            conditions.insert(
                0, sql_quoted(self.batch[0], '"') + " = " + sql_quoted(self.batch[1], "'")
            )
        if scope.mixed:
            conditions.append(f"ST_SRID({self._geometry}) = {scope.label.srid or 0}")
        if scope.sound:
            box = f"ST_MakeEnvelope({', '.join(_numbers(*scope.sound))})"
            conditions.append(f"NOT ST_IsEmpty({self._geometry}) AND NOT {self._geometry} && {box}")
        return f" WHERE {' AND '.join(conditions)}" if conditions else ""

    def undo(self, hypothesis: Hypothesis, scope: Scope) -> str | None:
        value, only = self._geometry, []
        a, b, c, d = hypothesis.matrix
        if hypothesis.kind == "axes_swapped":
            value = f"ST_FlipCoordinates({value})"
        elif hypothesis.kind == "longitudes_0_360":
            value, only = f"ST_ShiftLongitude({value})", [f"ST_XMax({value}) > 180"]
        elif hypothesis.kind == "shifted":
            value = f"ST_Translate({value}, {', '.join(_numbers(*hypothesis.offset))})"
        elif (a, b, c, d) != (1, 0, 0, 1):
            value = f"ST_Scale({value}, {', '.join(_numbers(a, d))})"
        real, wanted = (
            hypothesis.crs.srid,
            scope.wanted.srid if scope.wanted.definition else hypothesis.crs.srid,
        )
        if not (real and wanted):
            return None
        if hypothesis.kind == "wrong_crs" or (self.assume_srid and real != wanted):
            value = f"ST_SetSRID({value}, {real})"
        if real != wanted:
            value = f"ST_Transform({value}, {wanted})"
        column = sql_quoted(self.column, '"')
        return f"UPDATE {self.table} SET {column} = {value}{self._where(scope, *only)};"

    def drop(self, scope: Scope) -> str | None:
        return f"DELETE FROM {self.table}{self._where(scope)} RETURNING *;"


@dataclass(frozen=True)
class FileTarget:
    inputs: list[StoredFile]

    def _copies(self, steps: list[list[str]]) -> str | None:
        """Each step for each input, into one new GeoPackage in the working folder."""
        if len(self.inputs) > _MOST_FILES:
            return None
        stem = re.sub(r"\W+", "_", Path(self.inputs[0].path).name.partition(".")[0])
        name = f"{stem if len(self.inputs) == 1 else 'batch'}_fixed"
        commands: list[str] = []
        for source in self.inputs:
            opening = [
                word for pair in source.open_options.items() for word in ("-oo", "=".join(pair))
            ]
            for step in steps:
                mode = ["-append"] if commands else ["-overwrite", "-nlt", "GEOMETRY"]
                files = [f"{name}.gpkg", source.path, *filter(None, [source.layer])]
                commands.append(shell(["ogr2ogr", *mode, "-nln", name, *opening, *step, *files]))
        return " && ".join(commands)

    def undo(self, hypothesis: Hypothesis, scope: Scope) -> str | None:
        if scope.mixed:  # ogr2ogr cannot pick rows by their CRS
            return None
        real = _srs(hypothesis.crs)
        wanted = _srs(scope.wanted) if scope.wanted.definition else real
        step = (
            ["-a_srs", real]
            if same(hypothesis.crs, scope.wanted) or real == wanted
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
        if not (scope.sound and scope.wrong):
            return self._copies([step])
        sound, wrong = scope.sound, scope.wrong
        if all(sound[i] <= wrong[i + 2] and wrong[i] <= sound[i + 2] for i in (0, 1)):
            return None  # ogr2ogr picks rows by box, and would take sound ones for wrong
        return self._copies([self._keep(scope), [*step, "-spat", *_numbers(*scope.wrong)]])

    def _keep(self, scope: Scope) -> list[str]:
        return ["-a_srs", _srs(scope.label), "-spat", *_numbers(*scope.sound or ())]

    def drop(self, scope: Scope) -> str | None:
        return None if scope.mixed else self._copies([self._keep(scope)])


def _srs(crs: Crs) -> str:
    return " ".join((crs.definition or "").split())


Target = TableTarget | FileTarget


def target_of(storage: Storage | None) -> Target | None:
    if isinstance(storage, StoredTable):
        return TableTarget(**vars(storage))
    return FileTarget(storage) if storage else None

"""A team's own rules: SQL, for PostGIS or SedonaDB, and Python functions."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from spatial_health.common.names import GEOMETRY_NAMES, find_column
from spatial_health.geo import crs as crs_tools
from spatial_health.measures import sedona
from spatial_health.measures.base import Table
from spatial_health.measures.column_types import TypeSurvey, as_type
from spatial_health.measures.condition import Condition
from spatial_health.model.errors import ConfigError, first_line, suggest
from spatial_health.model.expectations import Rule
from spatial_health.model.sql_condition import SqlCondition

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

_FROM_A_VALUE_ON = re.compile(r"""(?<!\w)['"].*|(?<=value )-?\d.*""", re.DOTALL)
# These errors are raised before any row is read, so they quote only the rule.
_ABOUT_THE_SQL = re.compile(
    r"""[^'"]*(syntax error|SQL error|Schema error|planning)|(column|relation|type|function) """
)


def _without_values(cause: str) -> str:
    """Cut an error at the first value that it quotes. Errors reach notifications and the ledger."""
    return _FROM_A_VALUE_ON.sub("...", cause)


def cannot_run(name: str, cause: str) -> ConfigError:
    return ConfigError(f"rule {name!r} could not be evaluated: {cause}")


def _failures(name: str, answers: Any, rows: int) -> Any:
    """A mask of the answers that are not true. Null and NaN count as failures."""
    import pyarrow as pa

    try:
        if not isinstance(answers, pa.ChunkedArray):
            answers = pa.chunked_array([pa.array(answers, from_pandas=True)])
    except (pa.ArrowException, TypeError):
        answers = None
    if answers is None or len(answers) != rows or answers.type not in (pa.bool_(), pa.null()):
        raise cannot_run(name, "it must give true or false for each row")
    return ~answers.cast(pa.bool_()).fill_null(False).to_numpy()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class SqlRule(Condition):
    """Column names are case-insensitive, and `geom` is an alias for the geometry column."""

    def __init__(self, name: str, sql: str, columns: Sequence[str], geometry: str | None) -> None:
        super().__init__(
            f"rule.{name}", reason=f"breaks {name}", sql=self._in_table, mask=self._failed
        )
        self.rule_name = name
        self._condition = SqlCondition.of(sql)
        self.functions, self._all_columns = self._condition.functions, columns
        found = {word: find_column(word, columns) for word in self._condition.names}
        self._geometry_names = [
            word
            for word, column in found.items()
            if (column == geometry if column else word in GEOMETRY_NAMES)
        ]
        self._columns = {
            word: column for word, column in found.items() if column and column != geometry
        }
        self.columns = sorted(set(self._columns.values()))
        self.survey = TypeSurvey(self.name, self.columns)

    def _in_table(self, table: Table) -> str:
        named = {word: table.column(column).sql for word, column in self._columns.items()}
        named |= dict.fromkeys(self._geometry_names, ':"geometry_column"')
        own = {column.name for column in [*table.columns, *table.other_columns]}
        columns = [f"{sql} AS {_quoted(word)}" for word, sql in named.items() if word not in own]
        # CASE rejects set-returning functions, which would drop or duplicate rows.
        failed = f"CASE WHEN ({self._condition.text}) THEN false ELSE true END"
        return (
            f"(SELECT {failed} FROM (SELECT {', '.join(columns)}) AS aliases)"
            if columns
            else failed
        )

    def _failed(self, rows: "Rows") -> Any:
        import numpy as np
        import pyarrow as pa
        import shapely

        if refused := sorted(name for name in self.functions if name.startswith("rs_")):
            raise cannot_run(
                self.rule_name, f"{refused[0]} may read other files, and is not allowed"
            )
        if not sedona.is_installed():
            raise ConfigError(
                "a SQL rule outside a database needs SedonaDB: pip install 'spatial-health[sql]'"
            )
        wkb = rows.chunk.wkb.copy()
        srids = np.zeros(len(rows), dtype=np.int64)
        # SedonaDB does not support curves, so re-encode them. Unparseable geometries become null.
        unusual = np.flatnonzero((rows.codes == 0) | rows.is_complex)
        wkb[unusual] = shapely.to_wkb(rows.geometries_at(unusual), flavor="iso")
        for crs, indices in rows.by_crs.items():
            srids[indices] = crs_tools.srid_of(crs) or 0
        failed = np.zeros(len(rows), dtype=bool)
        try:
            types = self.surveyed.by_name
            values = [as_type(rows.column(name), types[name]) for name in self._columns.values()]
            table = pa.table(
                [pa.array(wkb, pa.binary()), *values],
                ["wkb", *(f"c{i}" for i in range(len(values)))],
            )
            for srid in set(srids.tolist()):
                geometry = f"ST_SetSRID(ST_GeomFromWKB(wkb), {srid})"
                geometry = f"ST_ToGeography({geometry})" if rows.chunk.spherical else geometry
                named = [f"c{i} AS {_quoted(word)}" for i, word in enumerate(self._columns)]
                named += [f"{geometry} AS {_quoted(word)}" for word in self._geometry_names]
                query = f"SELECT ({self._condition.text}) FROM (SELECT {', '.join(named) or 1} FROM batch)"
                answers = sedona.query(query, table.filter(srids == srid)).column(0)
                failed[srids == srid] = _failures(
                    self.rule_name, answers, int((srids == srid).sum())
                )
        except (sedona.QueryFailed, pa.ArrowException) as error:
            raise self.blame(first_line(error)) from None
        return failed

    def blame(self, cause: str) -> ConfigError:
        if not _ABOUT_THE_SQL.match(cause):
            return cannot_run(self.rule_name, _without_values(cause))
        for word in self._condition.names - {*self._columns, *self._geometry_names}:
            said = cause.replace('"', "")
            if f"No field named {word}." in said or f"column {word} does not exist" in said:
                cause = (
                    f"there is no column {word!r}; {suggest(word, [*self._all_columns, 'geom'])}"
                )
        return cannot_run(self.rule_name, cause)


class SomeRows:
    """The argument of a Python rule: one chunk of the batch, a few thousand rows."""

    def __init__(self, rows: "Rows", columns: Sequence[str], types: Any) -> None:
        self._rows = rows
        self.columns = list(columns)
        self._types = types

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def geometries(self) -> Any:
        """A numpy array of shapely geometries, with None where a row has none."""
        return self._rows.geometries

    def __getitem__(self, name: str) -> Any:
        """A column as a numpy array. A missing number is NaN, and any other missing value None."""
        if (found := find_column(name, self.columns)) is None:
            if name in GEOMETRY_NAMES:
                return self.geometries
            raise LookupError(f"there is no column {name!r}; {suggest(name, self.columns)}")
        column = self._rows.column(found)
        column = as_type(column, self._types.by_name[found]) if self._types else column
        if str(column.type).startswith("decimal"):
            column = column.cast("float64")
        return column.to_numpy(zero_copy_only=False)


class FunctionRule(Condition):
    def __init__(self, rule: Rule, columns: Sequence[str]) -> None:
        super().__init__(
            f"rule.{rule.name}",
            reason=f"breaks {rule.name}",
            sql=None,
            mask=self._failed,
            columns=columns,
        )
        self._rule = rule
        self.survey = TypeSurvey(self.name, columns)

    def _failed(self, rows: "Rows") -> Any:
        assert self._rule.function is not None
        try:
            answers = self._rule.function(SomeRows(rows, self.columns, self.surveyed))
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {first_line(error)}"
            cause = _without_values(cause) if isinstance(error, ValueError | KeyError) else cause
            raise cannot_run(self._rule.name, cause) from error
        return _failures(self._rule.name, answers, len(rows))

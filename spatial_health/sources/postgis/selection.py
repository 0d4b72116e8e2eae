"""Some rows of a relation, and the pieces of SQL that read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import psycopg
from psycopg import errors, sql

from spatial_health.common.names import ID_COLUMNS, is_private
from spatial_health.common.quoting import NO_BATCH_ID, batch_id_sql, sql_quoted
from spatial_health.common.statements import Template
from spatial_health.geo.faults import PLANAR_SPAN_DEGREES
from spatial_health.measures.base import Column
from spatial_health.model.errors import ConfigError
from spatial_health.model.places import MAX_LATITUDE, MAX_LONGITUDE
from spatial_health.sources.postgis.catalog import Relation

INTEGERS = ("int2", "int4", "int8")
_FACTS = ("plain", "troublesome", "finding", "undecided", "place", "once")
_NO_GEOMETRY = Column(name="", sql="NULL", type="geometry", category="U", generated=False)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Some rows of a relation: a batch, those that a condition picks, or all of them."""

    relation: Relation
    geometry_column: str
    """Empty for a plain table."""
    id_column: str | None = None
    private: Sequence[str] = ()
    """The option `private_columns`. Ids are shown and stored, so none of these may be one."""
    batch_column: str | None = None
    batch_id: str | None = None
    where: str | None = None
    """SQL from whoever configures the gate."""
    where_option: str = "reference_where"
    loaded: frozenset[str] = frozenset()
    """Columns with a generated default whose values came from the loader."""

    narrowing: tuple[str, Mapping[str, object]] | None = None
    """A further condition from this package, and its variables."""

    @property
    def spatial_type(self) -> str:
        return self.column(self.geometry_column).type

    @property
    def spherical(self) -> bool:
        return self.spatial_type == "geography"

    @property
    def attribute_columns(self) -> list[Column]:
        """The batch id is left out: it is the same in every row, and changes with each batch."""
        left_out = ("ctid", self.geometry_column, self.batch_column)
        readable = (name for name, column in self.relation.columns.items() if column.readable)
        return [self.column(name) for name in readable if name not in left_out]

    @property
    def other_columns(self) -> list[Column]:
        return [*map(self.column, (self.geometry_column, *filter(None, [self.batch_column])))]

    def column(self, name: str) -> Column:
        if not name:
            return _NO_GEOMETRY
        column = self.relation.columns[name]
        own_id = self.id_column and self.relation.column(self.id_column)
        return Column(
            name=name,
            sql=sql_quoted(name, '"'),
            type=column.type,
            category=column.category,
            generated=column.generated and name != own_id and name not in self.loaded,
            has_generated_default=column.generated,
            zoned=column.zoned,
        )

    @property
    def value_columns(self) -> list[Column]:
        """The attributes, and then the batch id if there is one."""
        return [*self.attribute_columns, *self.other_columns[1:]]

    def values_as_text(self, *, wanted: bool) -> Template:
        """A text array of `value_columns`, or NULL if they are not wanted."""
        texts = ", ".join(map(text_of, self.value_columns))
        return Template(f"ARRAY[{texts}]::text[]" if wanted else "NULL::text[]")

    @property
    def variables(self) -> dict[str, object]:
        """The SQL variables that read and validate these rows. See sql/postgis/facts."""
        ids = self._id_columns
        condition: object = sql.SQL("true")
        if self.batch_id == NO_BATCH_ID:
            condition = Template(batch_id_sql(':"batch_column"') + " = :'batch_id'")
        elif self.batch_id is not None:
            # Bound without a type, so the server reads it as the column's and can use its index.
            condition = Template(""":"batch_column" = :'batch_id'""")
        elif self.where:
            condition = sql.SQL(f"({self.where}\n)")  # the line break ends a trailing comment
        return {
            "relation": self.relation.identifier,
            "geometry_column": self.geometry_column,
            "row_id": sql.SQL(", ").join(map(sql.Identifier, ids)) if ids else sql.NULL,
            **(self.narrowing[1] if self.narrowing else {}),
            "picked": condition,
            "filter": Template(f":picked AND {self.narrowing[0]}") if self.narrowing else condition,
            "batch_column": self.batch_column,
            "batch_id": self.batch_id,
            "geometry": Template(
                '(:"geometry_column"::geometry)' if self.geometry_column else "(NULL::geometry)"
            ),
            **{name: Template.of_file(f"postgis/facts/{name}") for name in _FACTS},
            "spherical": self.spherical,
            "planar_span": PLANAR_SPAN_DEGREES,
            "max_longitude": MAX_LONGITUDE,
            "max_latitude": MAX_LATITUDE,
        }

    @property
    def _id_columns(self) -> list[str]:
        """What identifies a row: `id_column`, the primary key, a usual id column or ctid."""
        if self.id_column:
            return [self.relation.column(self.id_column)]
        readable = [name for name, column in self.relation.columns.items() if column.readable]
        same_in_all_rows = self.batch_id and self.batch_column
        key = self.public_key([name for name in readable if name != same_in_all_rows])
        shown = self.public(readable)
        return key or [n for own in (*ID_COLUMNS, "ctid") for n in shown if n.lower() == own][:1]

    def public(self, names: Sequence[str]) -> list[str]:
        """The columns whose values may be shown and stored."""
        return [n for n in names if n == "ctid" or not is_private(n, self.private, self.id_column)]

    def public_key(self, names: Sequence[str]) -> list[str]:
        """The primary key's columns among `names`. Empty if any of them is private."""
        key = [name for name in names if self.relation.columns[name].in_primary_key]
        return key if key == self.public(key) else []

    def narrowed(self, condition: str, **variables: object) -> "Selection":
        """The rows that also meet `condition`, which must be SQL from this package."""
        return replace(self, narrowing=(condition, variables))

    def integer_id(self) -> Column | None:
        """The column that identifies a row, if that is a single integer column."""
        columns = [*map(self.column, self._id_columns)]
        return columns[0] if len(columns) == 1 and columns[0].type in INTEGERS else None

    def require_stable_id(self) -> None:
        if self._id_columns in ([], ["ctid"]):
            raise ConfigError(
                f"offenders_table needs row ids, and {self.relation.label} has no key: set id_column"
            )

    def blame(self, error: psycopg.Error) -> Exception:
        """`error` as a configuration error, if the batch id or the condition caused it."""
        cause = error.diag.message_primary or str(error)
        if self.batch_id is not None and isinstance(error, psycopg.DataError):
            if "$" in (error.diag.context or "") or error.sqlstate is None:
                return ConfigError(
                    f"the batch id does not fit column {self.batch_column!r}: {cause}"
                )
        elif self.where and isinstance(error, psycopg.ProgrammingError | psycopg.DataError):
            denied = isinstance(error, errors.InsufficientPrivilege)
            return error if denied else ConfigError(f"{self.where_option} cannot be run: {cause}")
        return error


def text_of(column: Column) -> str:
    """SQL for the text that a session in UTC gives."""
    if not (column.zoned and column.type == "timestamptz"):
        return f"{column.in_utc}::text"
    # `in_utc` is slow, so keep it for infinity and the years BC.
    is_plain = f"isfinite({column.sql}) AND {column.sql} >= '0001-01-01Z'"
    return f"CASE WHEN {is_plain} THEN {column.stable}::text || '+00' ELSE {column.in_utc} END"


def id_text(column: Column) -> str:
    """SQL that normalises an id the same way as `meaning.as_ids`."""
    if column.type in (*INTEGERS, "uuid"):
        return f"{column.sql}::text"
    # A direct cast would round a float to 6 or 15 digits.
    number = f"{column.sql}::text" if column.type.startswith("float") else column.sql
    exact = f"{number}::numeric" if column.category == "N" else column.in_utc
    text = f"""btrim({exact}::text COLLATE "C")"""
    return f"nullif(regexp_replace({text}, '^(-?[0-9]+)[.]0*$', '\\1'), '')"

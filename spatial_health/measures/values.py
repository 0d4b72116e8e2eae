"""The conditions of `expect` on a row's values.

Values are compared as text, so that a CSV, a typed file and a table agree. Null and empty text
count as missing. NaN counts as a value, and fails any range or list of numbers.
"""

import hashlib
import math
import re
from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from spatial_health.common.quoting import sql_quoted
from spatial_health.measures.base import Request, Table
from spatial_health.measures.condition import Condition, Survey
from spatial_health.model.base import State
from spatial_health.model.durations import DAY

if TYPE_CHECKING:
    from spatial_health.geo.rows import Rows

# These regexes work in both Python and PostgreSQL. The length limits prevent overflow in casts.
NUMBER = r"^ *[-+]?([0-9]{1,200}([.][0-9]{0,200})?|[.][0-9]{1,200})([eE][-+]?[0-9]{1,3})? *$"
_MONTH_AND_DAY = (
    "(0[1-9]|1[0-2])[-/](0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])[-/](29|30)|(0[13578]|1[02])[-/]31"
)
_LEAP_YEAR = "[0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"
# Validate by regex, since PostgreSQL 15 cannot try a cast without raising an error.
_DAY = f"^([0-9]{{4}}[-/]({_MONTH_AND_DAY})|({_LEAP_YEAR})[-/]02[-/]29)"
_ISO_DATE = _DAY.replace("[-/]", "-") + "([T ].*)?$"
_TIME = _DAY + (
    "([T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:([0-5][0-9]|60)([.,][0-9]+)?)? ?(Z|UTC|[-+][0-9:]+)?)?$"
)
_DIGEST = "S16"
# How databases, spreadsheets and Python spell booleans in formats with no boolean type.
_SPELLINGS = {
    True: ("true", "True", "TRUE", "t", "T", "1"),
    False: ("false", "False", "FALSE", "f", "F", "0"),
}


def texts(column: Any) -> list[str | None]:
    """An Arrow array's values, as PostgreSQL would write them."""
    import pyarrow as pa

    from spatial_health.common import nested_values

    if getattr(column.type, "tz", None):
        column = column.cast(pa.timestamp(column.type.unit))  # in UTC
    if nested_values.is_nested_or_bytes(column):
        return nested_values.texts(column)
    return [text or None for text in column.cast(pa.large_string()).to_pylist()]


def text_sql(table: Table, name: str) -> str:
    column = table.column(name)
    return f"""nullif({column.stable}::text COLLATE "C", '')"""


def _number(text: str) -> Decimal | None:
    return Decimal(text) if re.fullmatch(NUMBER, text) else None


def _number_sql(table: Table, name: str) -> str:
    text = text_sql(table, name)
    return f"CASE WHEN {text} ~ '{NUMBER}' THEN ({text})::numeric END"


def _of_values(
    name: str, column: str, reason: str, accepts: Callable[[str], bool], sql: Callable[[Table], str]
) -> Condition:
    """Flags the rows whose value is present and fails `accepts`."""

    def refused_sql(table: Table) -> str:
        return f"{text_sql(table, column)} IS NOT NULL AND ({sql(table)}) IS NOT TRUE"

    def mask(rows: "Rows") -> list[bool]:
        values = texts(rows.column(column))
        refused = {text for text in set(values) if text is not None and not accepts(text)}
        return [text in refused for text in values]

    return Condition(
        f"{name}.{column}", reason=reason, sql=refused_sql, mask=mask, columns=[column]
    )


def not_null(column: str) -> Condition:
    def sql(table: Table) -> str:
        text = text_sql(table, column)
        is_number = table.column(column).category == "N"
        return f"coalesce({text}, 'NaN') = 'NaN'" if is_number else f"{text} IS NULL"

    def mask(rows: "Rows") -> list[bool]:
        values = rows.column(column)
        nan = "nan" if str(values.type) in ("float", "double") else None
        return [text in (None, nan) for text in texts(values)]

    return Condition(
        f"not_null.{column}", reason=f"{column} has no value", sql=sql, mask=mask, columns=[column]
    )


def allowed(column: str, values: Sequence[Any]) -> Condition:
    numbers = {Decimal(repr(v)) for v in values if type(v) in (int, float)}
    words = {str(value) for value in values if type(value) not in (int, float, bool)}
    words |= {word for value in values if type(value) is bool for word in _SPELLINGS[value]}

    def sql(table: Table) -> str:
        lists = {
            text_sql(table, column): [sql_quoted(word, "'") for word in words],
            _number_sql(table, column): [*map(str, numbers)],
        }
        return " OR ".join(
            f"{value} IN ({', '.join(some)})" for value, some in lists.items() if some
        )

    def accepts(text: str) -> bool:
        return text in words or _number(text) in numbers

    return _of_values("allowed", column, f"{column} is not an allowed value", accepts, sql)


def between(column: str, low: Any, high: Any) -> Condition:
    if isinstance(low, date):

        def accepts(text: str) -> bool:
            return bool(re.fullmatch(_ISO_DATE, text)) and str(low) <= text[:10] <= str(high)

        def sql(table: Table) -> str:
            text = text_sql(table, column)
            return f"{text} ~ '{_ISO_DATE}' AND left({text}, 10) BETWEEN '{low}' AND '{high}'"

    else:
        least, most = (
            Decimal(repr(end) if math.isfinite(end) else f"{math.copysign(1, end)}e9999")
            for end in (low, high)
        )

        def accepts(text: str) -> bool:
            return (number := _number(text)) is not None and least <= number <= most

        def sql(table: Table) -> str:
            return f"{_number_sql(table, column)} BETWEEN {least} AND {most}"

    return _of_values("between", column, f"{column} is not between {low} and {high}", accepts, sql)


def of_kind(column: str, kind: str) -> Condition:
    """Flags the values that do not parse as `kind`: number, boolean or time."""
    form = {
        "number": NUMBER,
        "boolean": f"^({'|'.join(word for own in _SPELLINGS.values() for word in own)})$",
        "time": _TIME,
    }[kind]

    def sql(table: Table) -> str:
        return f"{text_sql(table, column)} ~ '{form}'"

    def accepts(text: str) -> bool:
        return bool(re.fullmatch(form, text))

    return _of_values("types", column, f"{column} is not a {kind}", accepts, sql)


def recent(column: str, after: datetime, before: datetime, *, is_typed: bool) -> Condition:
    """Flags rows with a time in this range. A date covers its whole day, and naive times are UTC.

    A failed cast would abort the query, so only typed columns are evaluated in SQL.
    """

    def sql(table: Table) -> str:
        own = table.column(column)
        if not own.type.startswith(("date", "timestamp")):
            return "false"
        low, high = (f"'{moment:%Y-%m-%d %H:%M:%S}'" for moment in (after, before))
        is_that_day = f"{own.stable} = '{after:%Y-%m-%d}'"
        return f"coalesce({own.stable} BETWEEN {low} AND {high} OR {is_that_day}, false)"

    def mask(rows: "Rows") -> Any:
        from spatial_health.measures import meaning

        found = meaning.of(rows.column(column))
        seconds = found.numbers / meaning.SECOND
        ends = seconds + DAY * (seconds % DAY == 0)
        is_between = (ends > after.timestamp()) & (seconds <= before.timestamp())
        return (found.kinds == meaning.TIME) & is_between

    return Condition(
        f"fresh.{column}",
        reason=f"{column} is recent",
        sql=sql if is_typed else None,
        mask=mask,
        columns=[column],
    )


def of_types(named: Sequence[str], accepted: Collection[str]) -> Condition:
    def sql(table: Table) -> str:
        listed = ", ".join(f"'ST_{name}'" for name in sorted(accepted))
        return f"coalesce(ST_GeometryType(:geometry) NOT IN ({listed}), false)"

    def mask(rows: "Rows") -> Any:
        import numpy as np

        from spatial_health.geo.wkb import TYPE_CODES

        return ~np.isin(rows.codes, [0, *(TYPE_CODES[name.upper()] for name in accepted)])

    return Condition("geometry_types", reason=f"not a {' or '.join(named)}", sql=sql, mask=mask)


class _Keys(State):
    digests: tuple[bytes, ...] = ()

    def merge(self, other: "_Keys") -> "_Keys":
        return _Keys(digests=self.digests + other.digests)


class _KeySurvey(Survey):
    """A 128-bit hash of each row's key. Collisions are negligible."""

    state = _Keys

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.name, self.columns = name, columns

    def digests(self, rows: "Rows") -> Any:
        """The hash is empty if any part of the key is null."""
        import numpy as np

        def digest(key: tuple[str | None, ...]) -> bytes:
            return hashlib.blake2b(repr(key).encode(), digest_size=16).digest()

        keys = zip(*(texts(rows.column(name)) for name in self.columns), strict=True)
        return np.array([b"" if None in key else digest(key) for key in keys], dtype=_DIGEST)

    def of_rows(self, rows: "Rows", request: Request) -> _Keys:
        return _Keys(digests=(self.digests(rows).tobytes(),))


class Unique(Condition):
    """Flags every row with a duplicate key. As in SQL, a key with a null is never a duplicate."""

    survey: _KeySurvey

    def __init__(self, columns: Sequence[str]) -> None:
        listed = ", ".join(columns)
        reason = f"{listed if len(columns) == 1 else f'({listed})'} is not unique"
        super().__init__(
            f"unique.{listed}",
            reason=reason,
            sql=self._repeated_sql,
            mask=self._repeated,
            columns=columns,
        )
        self.survey = _KeySurvey(self.name, columns)

    def _repeated_sql(self, table: Table) -> str:
        key = [
            column.sql if (column := table.column(name)).category == "N" else text_sql(table, name)
            for name in self.survey.columns
        ]
        whole = [f"{part} IS NOT NULL" for part in key]
        return f"{' AND '.join(whole)} AND count(*) OVER (PARTITION BY {', '.join(key)}) > 1"

    def learn(self, survey: _Keys) -> None:
        import numpy as np

        digests = np.sort(np.frombuffer(b"".join(survey.digests), _DIGEST))
        self.surveyed = np.unique(digests[1:][(digests[1:] == digests[:-1]) & (digests[1:] != b"")])

    @property
    def flags_nothing(self) -> bool:
        return not len(self.surveyed)

    def _repeated(self, rows: "Rows") -> Any:
        if self.flags_nothing:
            return [False] * len(rows)
        import numpy as np

        return np.isin(self.survey.digests(rows), self.surveyed)

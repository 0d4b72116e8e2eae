"""Loads the statements in `sql/`, which are written with psql's variables so that psql runs them.

`:'name'` is a value, and is bound. `:"name"` is an identifier. `:name` is a piece of SQL.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psycopg import sql

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; in a checkout it lies beside it.
SQL_FOLDER = _PACKAGE / "_sql" if (_PACKAGE / "_sql").is_dir() else _PACKAGE.parent / "sql"

_TOKEN = re.compile(
    r"""--[^\n]*|::|:'(?P<value>\w+)'|:"(?P<identifier>\w+)"|:(?P<piece>[a-z_]+)|"[^"]*"|'[^']*'"""
)


@cache
def read(name: str) -> str:
    return (SQL_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def bind(name: str, marker: str, /, **values: object) -> tuple[str, list[object]]:
    """Load a statement whose variables are all values, with placeholders such as `$1` or `?1`."""
    keys: list[str] = []

    def placeholder(token: re.Match[str]) -> str:
        if token.lastgroup != "value":
            return token[0]
        keys.append(token["value"])
        return f"{marker}{len(keys)}"

    return _TOKEN.sub(placeholder, read(name)), [values[key] for key in keys]


def compose(name: str, /, **variables: object) -> tuple["sql.Composed", list[object]]:
    """The statement with `$1`-style placeholders, and the values to bind to them.

    A piece is a psycopg `Composable`, taken as it is, or a `Template`.
    """
    from psycopg import sql  # not at the top: a SQLite ledger has no need of it

    bound: list[object] = []

    def placeholder(value: object) -> sql.Composable:
        bound.append(value)
        return sql.SQL(f"${len(bound)}")

    return _expanded(name, variables, placeholder), bound


def with_literals(name: str, /, **variables: object) -> "sql.Composed":
    """For `COPY`, which takes no placeholders. psycopg quotes the values."""
    from psycopg import sql

    return _expanded(name, variables, sql.Literal)


def _expanded(
    name: str, variables: dict[str, object], of_value: "Callable[[object], sql.Composable]"
) -> "sql.Composed":
    from psycopg import sql

    def expand(text: str) -> sql.Composed:
        parts: list[sql.Composable] = []
        done = 0
        for token in _TOKEN.finditer(text):
            if not token.lastgroup:
                continue
            parts.append(sql.SQL(text[done : token.start()]))
            done = token.end()
            variable = variables[key := token[token.lastgroup]]
            if token.lastgroup == "value":
                parts.append(of_value(variable))
            elif token.lastgroup == "identifier":
                parts.append(sql.Identifier(str(variable)))
            elif isinstance(variable, Template):
                parts.append(expand(variable))
            elif isinstance(variable, sql.Composable):
                parts.append(variable)
            else:
                raise TypeError(f"{key} is plain text, and cannot go into a statement as SQL")
        return sql.Composed([*parts, sql.SQL(text[done:])])

    return expand(read(name))


class Template(str):
    """A piece of SQL from this package or from a plug-in. A user's text must be quoted or vetted."""

    @classmethod
    def of_file(cls, name: str) -> "Template":
        return cls(f"(\n{read(name)})")

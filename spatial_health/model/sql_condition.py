"""Tokenizes a rule's SQL to verify that it is a single row-level condition.

A full parser would not help, because each of the two engines has its own and they might disagree.
So only tokens that every parser reads the same way are allowed.
"""

import re
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""(?P<space>\s+|--[^\n\r]*|/\*(?:(?!/\*).)*?\*/)
    |(?P<text>(?<![\w&])'(?:[^']|'')*')
    |(?P<quoted>(?<![\w&])"(?:[^"]|"")+")
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w))
    |(?P<word>[^\W\d]\w*)
    |(?P<sign>::|(?!/\*)[-+*/%^<>=!~|&@,.()\[\]])""",
    re.VERBOSE | re.DOTALL,
)
_QUERY_WORDS = {"select", "table", "values", "over", "into"}


@dataclass(frozen=True)
class SqlCondition:
    text: str
    """The SQL without comments."""
    names: frozenset[str]
    """All words and quoted identifiers. Unquoted ones are folded to lower case."""
    functions: frozenset[str]
    """The names that may be function calls. PostgreSQL treats `a.f` as `f(a)`."""

    @classmethod
    def of(cls, sql: str) -> "SqlCondition":
        """Raises a `ValueError` that says what is not allowed."""
        pieces, at = [], 0
        while at < len(sql):
            if not (token := _TOKEN.match(sql, at)) or "\0" in token[0]:
                raise ValueError(f"its SQL cannot be read from {sql[at : at + 20]!r} on")
            pieces.append((token.lastgroup, " " if token.lastgroup == "space" else token[0]))
            at = token.end()

        tokens = [(kind, text) for kind, text in pieces if kind != "space"]
        texts = ["(", *(text for _, text in tokens), ")"]
        names: set[str] = set()
        functions: set[str] = set()
        depth = 0
        for (kind, text), before, after in zip(tokens, texts, texts[2:], strict=False):
            if (depth := depth + (text == "(") - (text == ")")) < 0:
                break
            word = text.lower() if kind == "word" else None
            if word in _QUERY_WORDS or (word in ("from", "with") and before == "("):
                raise ValueError(
                    f"its SQL is a condition on one row, and cannot use {text.upper()}"
                )
            if name := text[1:-1].replace('""', '"') if kind == "quoted" else word:
                names.add(name)
                functions |= {name.lower()} if after == "(" or before == "." else set()
        if depth or not tokens:
            raise ValueError(
                "its SQL has brackets that do not match" if depth else "its SQL is empty"
            )
        return cls("".join(text for _, text in pieces), frozenset(names), frozenset(functions))

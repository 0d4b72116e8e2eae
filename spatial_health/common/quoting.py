"""SQL and shell quoting, to prevent injection in the commands that we suggest."""

import shlex

NO_BATCH_ID = "NULL"
"""The batch id given to rows whose batch id is null or blank."""


def sql_quoted(text: str, mark: str) -> str:
    """A SQL literal or identifier that is safe to print: control characters become escapes."""
    inner = text.replace(mark, mark * 2)
    if text.isprintable() and "\\" not in text:
        return mark + inner + mark
    escaped = "".join(c if c.isprintable() and c != "\\" else f"\\+{ord(c):06X}" for c in inner)
    return f"U&{mark}{escaped}{mark}"


def batch_id_sql(column: str) -> str:
    """A row's batch id as text. `column` is SQL."""
    text = f'{column}::text COLLATE "C"'
    return f"CASE WHEN btrim({text}) <> '' THEN {text} ELSE '{NO_BATCH_ID}' END"


def shell(words: list[str]) -> str:
    def word(text: str) -> str:
        if text.isprintable():
            return shlex.quote(text)
        return "$'" + "".join(c if c.isalnum() else f"\\U{ord(c):08x}" for c in text) + "'"

    return " ".join(map(word, words))

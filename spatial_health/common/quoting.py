"""Users' text inside the commands that are suggested to them, where it must stay text."""

import shlex


def sql_quoted(text: str, mark: str) -> str:
    """A SQL literal or identifier that is safe to print: control characters become escapes."""
    inner = text.replace(mark, mark * 2)
    if text.isprintable() and "\\" not in text:
        return mark + inner + mark
    escaped = "".join(c if c.isprintable() and c != "\\" else f"\\+{ord(c):06X}" for c in inner)
    return f"U&{mark}{escaped}{mark}"


def shell(words: list[str]) -> str:
    def word(text: str) -> str:
        if text.isprintable():
            return shlex.quote(text)
        return "$'" + "".join(c if c.isalnum() else f"\\U{ord(c):08x}" for c in text) + "'"

    return " ".join(map(word, words))

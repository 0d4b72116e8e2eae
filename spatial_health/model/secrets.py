"""The values of environment variables that no output may show."""

_NAMES_BY_VALUE: dict[str, str] = {}


def add(name: str, value: str) -> None:
    _NAMES_BY_VALUE[value] = name


def masked(text: str) -> str:
    """With `${NAME}` in place of each."""
    for value in sorted(_NAMES_BY_VALUE, key=len, reverse=True):
        text = text.replace(value, f"${{{_NAMES_BY_VALUE[value]}}}")
    return text

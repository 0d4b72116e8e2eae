"""The values of environment variables that no output may show."""

import json
import re

_NAMES_BY_VALUE: dict[str, str] = {}


def add(name: str, value: str) -> None:
    """Also as it looks with its backslashes and quotes escaped."""
    for spelt in (value, repr(value)[1:-1], json.dumps(value)[1:-1]):
        _NAMES_BY_VALUE[spelt] = name


def masked(text: str) -> str:
    """With `${NAME}` in place of each. SQL's errors quote a name in lower case, so case is ignored."""
    for value in sorted(_NAMES_BY_VALUE, key=len, reverse=True):
        text = re.sub(re.escape(value), f"${{{_NAMES_BY_VALUE[value]}}}", text, flags=re.IGNORECASE)
    return text

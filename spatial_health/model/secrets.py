"""Masks the values of secret environment variables in all output."""

import json
import re

_NAMES_BY_VALUE: dict[str, str] = {}


def add(name: str, value: str) -> None:
    """Register a secret, including its Python- and JSON-escaped forms."""
    for spelt in (value, repr(value)[1:-1], json.dumps(value)[1:-1]):
        _NAMES_BY_VALUE[spelt] = name


def masked(text: str) -> str:
    """Replace each secret with `${NAME}`. Case-insensitive, because SQL errors lower-case names."""
    for value in sorted(_NAMES_BY_VALUE, key=len, reverse=True):
        text = re.sub(re.escape(value), f"${{{_NAMES_BY_VALUE[value]}}}", text, flags=re.IGNORECASE)
    return text

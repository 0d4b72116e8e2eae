"""Values of several types in one column of text."""

import json
from datetime import date, time
from decimal import Decimal


def as_text(value: object) -> str | None:
    """As JSON. Text is quoted only where it would pass for another value, as "7" would for 7."""
    if value is None or (isinstance(value, str) and not _is_json(value)):
        return value
    if isinstance(value, bytes | date | time | Decimal):
        return str(_plain(value))
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError):  # keys that JSON does not have
        return str(value)


def _plain(value: object) -> object:
    if isinstance(value, bytes):
        return "\\x" + value.hex()  # as PostgreSQL writes bytes
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True

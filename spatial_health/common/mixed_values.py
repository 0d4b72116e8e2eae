"""Values of several types in one column of text."""

import json
from datetime import date, time
from decimal import Decimal


def as_text(value: object) -> str | None:
    """Encode as JSON. Text is quoted only if it would parse as JSON, as "7" would."""
    if value is None or (isinstance(value, str) and not _is_json(value)):
        return value
    if isinstance(value, bytes | date | time | Decimal):
        return str(_plain(value))
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError):  # such as keys that JSON cannot encode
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

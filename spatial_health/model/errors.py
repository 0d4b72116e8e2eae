"""The errors that end a run without a verdict, and helpers that sanitize messages."""

import difflib
import re
from collections.abc import Iterable

from spatial_health.model import secrets

_MOST_CHOICES = 20
_URL_PASSWORD = re.compile(r"(:/{1,2}[^:/\s]*:)\S*@")
_KEYWORD_PASSWORD = re.compile(r"(password\s*=\s*)('(?:\\.|[^'])*'|[^\s&]+)", re.IGNORECASE)


def redact(text: str) -> str:
    """Mask the config's secrets and any connection-string passwords in `text`."""
    return _KEYWORD_PASSWORD.sub(r"\1***", _URL_PASSWORD.sub(r"\1***@", secrets.masked(text)))


def printable(text: str) -> str:
    """Escape line breaks and control characters, so that data cannot forge log lines."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def closest(wrong: str, choices: Iterable[str]) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    return next(
        (by_folded[c] for c in difflib.get_close_matches(wrong.casefold(), by_folded, n=1)), None
    )


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The hint for an unknown name: "did you mean ...?", or else a list of choices."""
    listed = list(dict.fromkeys(choices))
    if close := closest(wrong, listed):
        return f"did you mean {close!r}?"
    if len(listed) <= _MOST_CHOICES:
        return "choose from " + ", ".join(map(repr, listed))
    nearest = difflib.get_close_matches(wrong, listed, n=3, cutoff=0)
    return f"the nearest of {len(listed):,} names are " + ", ".join(map(repr, nearest))


class SpatialHealthError(Exception):
    """No verdict was reached. The message names the cause and contains no password."""

    exit_code: int

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class ConfigError(SpatialHealthError):
    """Bad options or configuration. A retry cannot help."""

    exit_code = 2


class CouldNotCheck(SpatialHealthError):
    """The data could not be reached or opened. A retry may help."""

    exit_code = 3


class Stopped(BaseException):
    """Raised on a signal, so that queries are cancelled and temporary files removed on the way out."""


def problem_in(error: BaseException) -> SpatialHealthError:
    """Convert any exception to a `SpatialHealthError` with a one-line, redacted message."""
    if isinstance(error, SpatialHealthError):
        return error
    if isinstance(error, Stopped):
        return CouldNotCheck(str(error))
    if isinstance(error, OSError):
        return CouldNotCheck(f"{error.filename or 'output'}: {error.strerror or first_line(error)}")
    return CouldNotCheck(f"unexpected {type(error).__name__}: {first_line(error)}")

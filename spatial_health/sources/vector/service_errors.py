"""Recognises the error replies of ArcGIS, OGC services and S3, which may come with HTTP 200."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from spatial_health.model.errors import printable
from spatial_health.sources.paging import whole_number
from spatial_health.sources.reading import Reading, ReadOptions

_LONGEST_JSON = 1 << 20
_LONGEST_REASON = 300
_PROLOGUE = rb"(?:\xef\xbb\xbf)?(?:\s|<\?.*?\?>|<!--.*?-->|<!\w[^>]*>)*+"
_FIRST_TAG = re.compile(_PROLOGUE + rb"<(?:[\w.-]+:)?([\w.-]+)", re.DOTALL)
_XML_ROOTS = ("ExceptionReport", "ServiceExceptionReport", "Error")
_XML_REASONS = ("Exception", "ServiceException", "Code", "Message")
JSON_ERRORS = ("error", "errors", "exception", "exceptions")
# The OGC and S3 error codes that mean a server fault rather than a bad request.
_SERVER_FAULTS = {"NoApplicableCode", "OperationProcessingFailed", "InternalError", "SlowDown"}
_NOT_YET = (404, 408, 409, 423, 425, 429)


class ServiceError(NamedTuple):
    reason: str
    """The server's message, which may quote the request."""
    status: int
    """The equivalent HTTP status."""


def is_temporary(status: int) -> bool:
    """Whether a retry may help after this HTTP status. A missing file may only be late."""
    return status in _NOT_YET or not 400 <= status < 500


def first_tag(path: Path) -> str:
    """The first tag of an XML or HTML file, or "" for any other file."""
    with path.open("rb") as file:
        found = _FIRST_TAG.match(file.read(8192))
    return found[1].decode() if found else ""


def error_in(path: Path) -> ServiceError | None:
    """The error in the file, if it is an error reply."""
    if first_tag(path) in _XML_ROOTS:
        return _in_xml(path)
    if path.stat().st_size <= _LONGEST_JSON:
        with suppress(ValueError, RecursionError):
            return _in_json(json.loads(path.read_bytes()))
    return None


def as_one_line(reason: str) -> str:
    line = printable(" ".join(reason.split()))
    return line if len(line) <= _LONGEST_REASON else line[:_LONGEST_REASON] + "…"


def _in_xml(path: Path) -> ServiceError:
    from spatial_health.sources.vector import xmlstream
    from spatial_health.sources.vector.records import BrokenText

    reading = Reading(path, "an error reply", ReadOptions())
    texts = []
    with suppress(BrokenText):
        for ancestors, element in xmlstream.elements(reading, lambda _, tag: tag in _XML_REASONS):
            if ancestors:
                code = element.get("exceptionCode") or element.get("code")
                texts += [text for text in (code, xmlstream.content(element)) if text]
    return _error(texts)


def _in_json(reply: Any) -> ServiceError | None:
    if not isinstance(reply, dict) or reply.get("features") or "geometry" in reply:
        return None
    error = next((reply[name] for name in JSON_ERRORS if reply.get(name)), None)
    if not (error or reply.get("status") == "error"):
        return None
    facts = reply | (error if isinstance(error, dict) else {})
    return _error(_texts_in(reply), whole_number(facts.get("code")) or 0)


def _error(texts: list[str], status: int = 0) -> ServiceError:
    if not 400 <= status < 600:
        status = 400 if _SERVER_FAULTS.isdisjoint(texts) else 500
    return ServiceError(": ".join(texts) or "it gives no reason", status)


def _texts_in(value: Any) -> list[str]:
    """The distinct scalars in a JSON value, as text."""
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return list(dict.fromkeys(text for part in inner for text in _texts_in(part)))
    return [str(value)] if value else []

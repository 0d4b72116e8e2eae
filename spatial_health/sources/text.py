"""Decodes text, and preserves the bytes that are invalid in their encoding.

Each invalid byte maps to its own private-use character. Counts and hashes therefore stay correct,
and a run fails only if it needs the text itself.
"""

import codecs
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from spatial_health.common.names import find_column

_FIRST = 0x10FE00
UNDECODED = re.compile(f"[{chr(_FIRST)}-{chr(_FIRST + 0xFF)}]")
FIRST_BYTE_OF_UNDECODED = chr(_FIRST).encode()[0]
_KEEP = "spatial_health.keep_bytes"


def _keep_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(_FIRST + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_KEEP, _keep_bytes)


def decode(data: bytes, encoding: str | None) -> str:
    return data.decode(encoding or "utf-8", _KEEP)


def encoding_of(path: Path, stated: str | None) -> str:
    """The file's encoding. A byte order mark overrides `stated`."""
    with path.open("rb") as file:
        marked = json.detect_encoding(file.read(4))
    return stated or marked if marked == "utf-8" else marked


def open_text(path: Path, encoding: str | None) -> TextIO:
    return path.open(encoding=encoding or "utf-8", errors=_KEEP, newline="")


def shown(text: str) -> str:
    """Escape the undecodable bytes, as in `M\\xfcller`."""
    return UNDECODED.sub(lambda found: f"\\x{ord(found[0]) - _FIRST:02x}", text)


@dataclass(frozen=True, kw_only=True)
class NeededText:
    """The text that a run must decode, because it does more than count or hash it."""

    columns: tuple[str, ...] = ()
    names: bool = False
    """Whether the run looks up a column by a non-ASCII name."""
    everything: bool = False

    def includes(self, column: str) -> bool:
        return any(find_column(name, [column]) for name in self.columns)

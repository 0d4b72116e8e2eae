"""Turns bytes into text, and keeps track of those that are no text in their encoding.

Each such byte becomes a private character of its own. So different bytes stay different where they
are only counted or hashed, and the run can stop where the text itself is needed.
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
    """A byte order mark outranks what the options say."""
    with path.open("rb") as file:
        marked = json.detect_encoding(file.read(4))
    return stated or marked if marked == "utf-8" else marked


def open_text(path: Path, encoding: str) -> TextIO:
    return path.open(encoding=encoding, errors=_KEEP, newline="")


def shown(text: str) -> str:
    """With each byte that is no text spelt out, as in `M\\xfcller`."""
    return UNDECODED.sub(lambda found: f"\\x{ord(found[0]) - _FIRST:02x}", text)


@dataclass(frozen=True, kw_only=True)
class NeededText:
    """The text that a run looks into, and does more with than count or hash."""

    columns: tuple[str, ...] = ()
    names: bool = False
    """Whether it looks for a column by a name that is not ASCII."""
    everything: bool = False

    def takes_in(self, column: str) -> bool:
        return self.everything or any(find_column(name, [column]) for name in self.columns)

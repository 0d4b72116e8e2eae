"""Geometries written as text (WKT, EWKT or hex WKB), turned into WKB.

GEOS reads the plain cases. The parser here is for what it refuses: curves and malformed rings.
"""

import re
import struct
from collections import deque
from collections.abc import Sequence

import numpy as np
import shapely

from spatial_health.geo.wkb import MAX_NESTING, TYPE_CODES, counted, header

NOT_A_GEOMETRY = b""
"""Stands for a value that is present but cannot be read."""

_NAMES = "|".join([*TYPE_CODES, "LINEARRING"])
_HEX = re.compile(r"(?:\\x|0x)?(0[01](?:[0-9a-f]{2}){8,})", re.IGNORECASE)
_START = re.compile(rf"(?:SRID=(-?\d{{1,9}});\s*)?({_NAMES})\s*(?:ZM|Z|M)?\s*(?=\(|EMPTY)", re.I)
_TOKEN = re.compile(r"[(),]|[^\s(),]+", re.ASCII)
DECIMAL = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
"""A number as loaders take it. Python's `float` also takes `1_0` and the digits of any script."""
_NUMBER = re.compile(rf"{DECIMAL}|[+-]?(?:NAN|INF|INFINITY)")
_TAG = re.compile(rf"({_NAMES})(?:ZM|Z|M)?")
# What a member is when it has no tag of its own.
_MEMBER = {4: 1, 5: 2, 6: 3, 9: 2, 10: 2, 11: 2, 12: 3, 15: 3, 16: 17}


def looks_like_geometry(text: str) -> bool:
    return bool(_START.match(text) or (len(text) >= 42 and _HEX.fullmatch(text)))


def to_wkb(texts: Sequence[str | None]) -> list[bytes | None]:
    """Blank text gives None, and text that is not a geometry gives `NOT_A_GEOMETRY`."""
    stripped = [(text or "").strip() for text in texts]
    quick = np.array([text if _suits_geos(text) else None for text in stripped], dtype=object)
    with np.errstate(all="ignore"):
        try:
            parsed = shapely.to_wkb(shapely.from_wkt(quick, on_invalid="ignore"))
        except NotImplementedError:  # a curve inside a plain type
            parsed = [None] * len(quick)
    return [
        wkb or (_parse(text) if text else None) for wkb, text in zip(parsed, stripped, strict=True)
    ]


def _suits_geos(text: str) -> bool:
    start = _START.match(text)
    plain = start and not start[1] and TYPE_CODES.get(start[2].upper(), 7) < 7
    # Nested tags make GEOS recurse, and every collection or curve tag contains a C or an L. GEOS
    # also reads 0x10 as a number, and stops at a zero byte.
    return bool(
        start and plain and not any(text.find(letter, start.end()) > 0 for letter in "CLXclx\0")
    )


def _parse(text: str) -> bytes:
    if hexadecimal := _HEX.fullmatch(text):
        return bytes.fromhex(hexadecimal[1])
    if not (start := _START.match(text)):
        return NOT_A_GEOMETRY
    parser = _Parser(text[start.start(2) :].upper())
    try:
        wkb = parser.geometry(untagged=None, depth=0, srid=max(int(start[1] or 0), 0))
    except (ValueError, IndexError):
        return NOT_A_GEOMETRY
    return NOT_A_GEOMETRY if parser.tokens else wkb


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = deque(_TOKEN.findall(text))
        first_position = re.search(rf"\((?!\s*(?:EMPTY|{_NAMES}))([^(),]+)[,)]", text)
        self._width = min(max(len(first_position[1].split()), 2), 4) if first_position else 2
        measured = re.match(rf"(?:{_NAMES})\s*M\b", text) is not None
        tagged = re.match(rf"(?:{_NAMES})\s*(ZM|Z|M)\b", text)
        self._width = 2 + len(tagged[1]) if tagged else self._width
        self._iso = {2: 0, 3: 2000 if measured else 1000, 4: 3000}[self._width]

    def geometry(self, untagged: int | None, depth: int, srid: int = 0) -> bytes:
        tokens, code = self.tokens, untagged
        if tag := _TAG.fullmatch(tokens[0]):
            tokens.popleft()
            if tokens[0] in ("Z", "M", "ZM"):
                tokens.popleft()
            if tag[1] == "LINEARRING":  # WKB has no such type; a ring is valid when its polygon is
                return header(3 + self._iso, srid) + counted([self._body(2, depth)])
            code = TYPE_CODES[tag[1]]
        if code is None or depth > MAX_NESTING:
            raise ValueError("no geometry type, or nested too deeply")
        return header(code + self._iso, srid) + self._body(code, depth)

    def _body(self, code: int, depth: int) -> bytes:
        tokens = self.tokens
        if tokens[0] == "EMPTY":
            tokens.popleft()
            return self._pack([np.nan] * 4) if code == 1 else counted([])
        if code == 1 and tokens[0] != "(":  # MULTIPOINT(1 2, 3 4)
            return self._position()
        if tokens.popleft() != "(":
            raise ValueError("expected a bracket")
        parts, separator = [], ","
        while separator == ",":
            if code in (1, 2, 8):
                parts.append(self._position())
            elif code in (3, 17):
                parts.append(self._body(2, depth))
            elif code in (4, 5, 6) and _TAG.fullmatch(tokens[0]):
                raise ValueError("the members of a multi-geometry have no tag")
            else:
                parts.append(self.geometry(_MEMBER.get(code), depth + 1))
            separator = tokens.popleft()
        if separator != ")" or (code == 1 and len(parts) > 1):
            raise ValueError("expected a closing bracket")
        return parts[0] if code == 1 else counted(parts)

    def _position(self) -> bytes:
        numbers = []
        while self.tokens[0] not in (",", ")"):
            numbers.append(self.tokens.popleft())
        if len(numbers) != self._width or not all(map(_NUMBER.fullmatch, numbers)):
            raise ValueError("every position has the same two to four numbers")
        return self._pack([*map(float, numbers)])

    def _pack(self, values: list[float]) -> bytes:
        return struct.pack(f"<{self._width}d", *values[: self._width])

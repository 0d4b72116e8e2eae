"""Walks a JSON file of any size, decoding one value at a time with the standard decoder.

Streaming libraries refuse NaN, which exporters do write, and cannot bound the size of one value.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

_BLOCK = 1 << 20
_SPACE = re.compile(r"[\s\x1e]*")  # RS opens each record of a GeoJSON text sequence
_DECODER = json.JSONDecoder(strict=False)


class BrokenJson(Exception):
    pass


class ValueTooLong(Exception):
    pass


class JsonStream:
    def __init__(self, file: TextIO, longest_value: int) -> None:
        self._longest_value = longest_value
        self._file, self._text, self._at = file, "", 0
        self._lines_dropped = 0

    def _read_more(self) -> bool:
        unread = len(self._text) - self._at
        blocks = [self._file.read(max(_BLOCK, min(unread, self._longest_value - unread)))]
        # Coordinates have no brace in them, so decoding again before the next one would be in vain.
        while (unread := unread + len(blocks[-1])) <= self._longest_value + _BLOCK:
            if "}" in blocks[-1] or not blocks[-1]:
                break
            blocks.append(self._file.read(_BLOCK))
        else:
            raise ValueTooLong
        if not blocks[0]:
            return False
        self._lines_dropped += self._text.count("\n", 0, self._at)
        self._text, self._at = "".join([self._text[self._at :], *blocks]), 0
        return True

    def _broken(self, cause: str, at: int) -> BrokenJson:
        line = self._lines_dropped + self._text.count("\n", 0, at) + 1
        near = self._text[at : at + 20]
        return BrokenJson(f"line {line:,}: {cause} " + (f"near {near!r}" if near else "at the end"))

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the file."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, *expected: str) -> str:
        if (found := self.peek()) not in expected:
            raise self._broken("expecting " + " or ".join(map(repr, expected)), self._at)
        self._at += 1
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                maybe_cut = error.pos > len(self._text) - 32 or "Unterminated" in error.msg
                if not (maybe_cut and self._read_more()):
                    raise self._broken(error.msg.removesuffix(" at").lower(), error.pos) from None
            except (RecursionError, ValueError):
                raise self._broken("too deep or too long a value", self._at) from None
            else:
                # A number at the end of the block may go on in the next.
                if end < len(self._text) - 32 or not self._read_more():
                    self._at = end
                    return value

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield
            if self._take(",", closing) == closing:
                return
        self._take(closing)

    def elements(self) -> Iterator[Any]:
        """The values of the array that comes next."""
        for _ in self._members("[", "]"):
            yield self.value()

    def keys(self) -> Iterator[Any]:
        """The keys of the object that comes next. The caller reads each one's value."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                self._take('"')
            key = self.value()
            self._take(":")
            yield key

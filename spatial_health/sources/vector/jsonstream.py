"""Walks a JSON file of any size, and decodes a value or a run of values at a time.

Streaming libraries refuse NaN, which exporters do write, and cannot bound the size of one value.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

from pydantic_core import from_json

from spatial_health.sources.vector.records import BrokenText

_BLOCK = 1 << 20
_SPACE = re.compile(r"[ \t\r\n\x1e]*")  # RS opens each record of a GeoJSON text sequence
_FIRST_KEY = re.compile(r'\{\s{0,99}"\w{1,99}"')
_GUESSES = 4
_DECODER = json.JSONDecoder(strict=False)


class ValueTooLong(Exception):
    pass


def _count_items(text: str) -> int:
    return sum(map(text.count, ",[{"))


class JsonStream:
    def __init__(self, file: TextIO, longest_value: int, most_items: int) -> None:
        """Limit each value to `longest_value` characters and `most_items` nested values."""
        self._longest_value, self._most_items = longest_value, most_items
        self._file, self._text, self._at, self._dropped = file, "", 0, 0
        self._lines_dropped, self._slow_until, self._at_end = 0, 0, False

    def _read_more(self) -> bool:
        unread = len(self._text) - self._at
        items = 0
        uncounted = [self._text[self._at :]]
        enough = 2 * unread  # so that a long value is decoded only a few times
        blocks: list[str] = []
        while not blocks or blocks[-1]:
            while uncounted and unread > self._most_items:  # each item takes a character
                items += _count_items(uncounted.pop())
            if unread > self._longest_value or items > self._most_items:
                if any("}" in block for block in blocks):
                    break  # the value may have ended, and the excess belong to later ones
                raise ValueTooLong
            blocks.append(self._file.read(_BLOCK))
            uncounted.append(blocks[-1])
            unread += len(blocks[-1])
            # Coordinates contain no braces, so do not try to decode before the next one.
            if unread >= enough and "}" in blocks[-1]:
                break
        self._at_end = not blocks[-1]
        if not blocks[0]:
            return False
        self._lines_dropped += self._text.count("\n", 0, self._at)
        self._dropped += self._at
        self._text = "".join([self._text[self._at :], *blocks])
        self._at = 0
        self._slow_until = 0
        return True

    def _broken(self, cause: str, at: int) -> BrokenText:
        line = self._lines_dropped + self._text.count("\n", 0, at) + 1
        # Quote none of the text: it may be private, and the message reaches notifications.
        character = self._dropped + at + 1
        where = f"at character {character:,} of the file" if at < len(self._text) else "at the end"
        cut_short = self._at_end and (len(self._text) - at < 8 or "unterminated" in cause)
        return BrokenText(f"line {line:,}: {cause} {where}", cut_short=cut_short)

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the file."""
        if (next_one := self._text[self._at : self._at + 1]) > " ":
            return next_one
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
                whole = end < len(self._text) - 32 or isinstance(value, dict | list)
                if whole or not self._read_more():
                    self._at = end
                    return value

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        while True:
            yield
            if self._take(",", closing) == closing:
                return

    def elements(self) -> Iterator[Any]:
        """The values of the array that comes next."""
        for _ in self._members("[", "]"):
            yield from self._several() or [self.value()]

    def _several(self) -> list[Any]:
        """Decode the next objects of an array together, which is faster than one by one.

        The run is guessed to end at the last object that starts with the same key as the first. If
        that is wrong, or the text is not strict JSON, the result is empty for the rest of this block.
        """
        self.peek()
        text, start = self._text, self._at
        if start < self._slow_until or not (key := _FIRST_KEY.match(text, start)):
            return []
        end = self._slow_until = start + _BLOCK
        for _ in range(_GUESSES):
            end = max(start, text.rfind(key[0], start, end))
            if (run := text[start:end].rstrip(" \t\r\n")).endswith(","):
                with suppress(ValueError, TypeError):
                    found: list[Any] = from_json(f"[{run[:-1]}]")
                    self._at = self._slow_until = start + len(run) - 1
                    return found
        return []

    def keys(self) -> Iterator[Any]:
        """The keys of the object that comes next. The caller reads each one's value."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                self._take('"')
            key = self.value()
            self._take(":")
            yield key

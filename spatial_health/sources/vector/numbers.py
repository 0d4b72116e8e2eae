"""Parses coordinates as spreadsheets write them, with decimal commas or thousands separators.

Locale libraries need to know the locale, which a delivery does not state.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.geo.arrays import Floats, Mask
from spatial_health.geo.wkt import DECIMAL

_PLAIN = re.compile(rf"{DECIMAL}|[+-]?(?:nan|inf|infinity)", re.I | re.A)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:e[+-]?\d+)?", re.I | re.A)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ ',.])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?", re.A)
# 45,123 may mean 45.123 or 45123.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.A)
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'", "°": None})
# A style in fewer of a column's cells than this is a typo, and not the file's convention.
_CONVENTION_SHARE = 0.05


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).strip()


def _uses(text: str) -> list[tuple[str, str]]:
    """The (separator, role) pairs in a number. The role is decimal, thousands or either."""
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        return [(ambiguous[1], "either")]
    if grouped := _GROUPED.fullmatch(text):
        return [(grouped[1], "thousands"), (grouped[2], "decimal")]
    if _DECIMAL_COMMA.fullmatch(text):
        return [(",", "decimal")]
    return [(".", "decimal")] if "." in text and _PLAIN.fullmatch(text) else []


@dataclass(frozen=True)
class NumberStyle:
    decimals: str
    """The separators read as decimal points in an ambiguous number such as 45,123."""
    thousands: str = ""
    """The separators read as thousands separators in such a number."""
    may_group: bool = True
    undecided: str | None = None
    """An example of an ambiguous number, if the sample does not settle the style."""

    @classmethod
    def of_degrees(cls) -> "NumberStyle":
        return cls(decimals=".,", may_group=False)

    @classmethod
    def of(
        cls, columns: Sequence[Sequence[str]], *, comma_is_likely_decimal: bool
    ) -> "NumberStyle":
        """Infer the style from a sample of each column."""
        conventions: Counter[tuple[str, str]] = Counter()
        examples: dict[tuple[str, str], str] = {}
        for column in columns:
            texts = [text for text in map(_tidy, column) if text]
            uses = [(use, text) for text in texts for use in _uses(text)]
            examples = dict(reversed(uses)) | examples
            for use, count in Counter(use for use, _ in uses).items():
                if 2 * count > len(texts) or count > max(1, _CONVENTION_SHARE * len(texts)):
                    conventions[use] += count
        decimals, thousands, undecided = "", "", None
        for mark in ".,":
            groups, divides = conventions[mark, "thousands"], conventions[mark, "decimal"]
            if groups > divides:
                thousands += mark
            elif divides > groups or (not groups and (mark == "." or comma_is_likely_decimal)):
                decimals += mark
            elif conventions[mark, "either"]:
                undecided = examples[mark, "either"]
        return cls(decimals, thousands, undecided=undecided)

    def parse(self, text: str) -> float | None:
        """The number, or None if the whole text is not a number in this style."""
        text = _tidy(text)
        ambiguous = _AMBIGUOUS.fullmatch(text)
        if ambiguous and ambiguous[1] not in self.thousands:
            return float(text.replace(",", ".")) if ambiguous[1] in self.decimals else None
        if grouped := _GROUPED.fullmatch(text):
            # 7.123.456 among plain decimals is a typo, but 7,123.456 is unambiguous.
            clear = grouped[1] in self.thousands + " '" or grouped[2]
            plain = text.replace(grouped[1], "").replace(",", ".")
            return float(plain) if clear and self.may_group else None
        if _PLAIN.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text):
            return float(text.replace(",", "."))
        return None

    def parse_column(self, cells: pa.Array) -> tuple[Floats, Mask]:
        """The values and a validity mask. Arrow parses the plain numbers, and `parse` the rest."""
        numbers = self._plain_numbers(cells)
        values = numbers.to_numpy(zero_copy_only=False, writable=True)
        readable = np.isfinite(values)
        rest = np.flatnonzero(~readable)
        for row, text in zip(rest, cells.take(rest).to_pylist() if len(rest) else (), strict=True):
            if text and (number := self.parse(text)) is not None:
                values[row], readable[row] = number, True
        return values, readable

    def _plain_numbers(self, cells: pa.Array) -> pa.Array:
        if "." in self.thousands:
            return pa.nulls(len(cells), pa.float64())
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
        if "," in self.decimals:
            cells = pc.replace_substring(cells, ",", ".")
        plain = pc.match_substring_regex(cells, r"^-?\d+(\.\d+)?$")
        return pc.if_else(plain, cells, pa.nulls(len(cells), cells.type)).cast(pa.float64())

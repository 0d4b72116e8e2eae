"""Coordinates as spreadsheets write them: decimal commas, thousands marks, typographic signs.

Locale libraries must be told the locale, which a delivery does not state.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.I | re.A)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:e[+-]?\d+)?", re.I)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ ',.])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
# 45,123 is a latitude in Lyon and an easting in Leeds.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'", "°": None})


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).strip()


@dataclass(frozen=True)
class NumberStyle:
    thousands: frozenset[str]
    """The marks that the file's unambiguous numbers use to group digits."""
    undecided: str | None
    """A number whose comma may be either kind of mark, if nothing else in the file tells."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> "NumberStyle":
        thousands, decimal_comma, undecided = set(), False, None
        for text in map(_tidy, texts):
            if ambiguous := _AMBIGUOUS.fullmatch(text):
                undecided = undecided or (text if ambiguous[1] == "," else None)
            elif grouped := _GROUPED.fullmatch(text):
                thousands.add(grouped[1])
                decimal_comma |= grouped[2] == ","
            else:
                decimal_comma |= bool(_DECIMAL_COMMA.fullmatch(text))
        return cls(frozenset(thousands), None if decimal_comma or thousands else undecided)

    def parse(self, text: str) -> float | None:
        """None for text that is not one whole number."""
        if "." not in self.thousands and _PLAIN.fullmatch(text):
            return float(text)
        text = _tidy(text)
        grouped = _GROUPED.fullmatch(text)
        if grouped and (grouped[1] in self.thousands or not _AMBIGUOUS.fullmatch(text)):
            return float(text.replace(grouped[1], "").replace(",", "."))
        if _PLAIN.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text):
            return float(text.replace(",", "."))
        return None

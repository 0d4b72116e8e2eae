"""Finds mechanical patterns in how texts were respelt: cut, extended, recased or reordered."""

from collections.abc import Iterator
from itertools import takewhile
from operator import eq

import numpy as np

from spatial_health.common import lazy_polars as pl
from spatial_health.compare.constants import FEW
from spatial_health.compare.forms import Values
from spatial_health.compare.pattern import Needs, Pattern
from spatial_health.geo.arrays import Mask
from spatial_health.measures import meaning

_CUT, _EXTENDED = "is cut short", "has gained a prefix or suffix"


def find(old: Values, new: Values) -> Iterator[Pattern]:
    yield from _as_floats(old, new)
    both = old.filled & new.filled
    is_text = both & ((old.kinds == meaning.TEXT) | (new.kinds == meaning.TEXT))
    yield from _of_texts(old, new, is_text & ~(old.is_date & new.is_date), both & old.is_date)


def _as_floats(old: Values, new: Values) -> Iterator[Pattern]:
    """Detect codes that were read as numbers and written back, as 01067 becomes 1067.0.

    An amount loses nothing that way. A code is unique, or has a fixed width or leading zeros.
    """
    if old.is_stored_as_text and (rows := new.matching(r"^\d+\.0+$")).any():
        is_same = old.texts.cast(pl.Float64, strict=False).to_numpy() == new.numbers
        rows = rows & is_same & old.matching(r"^\d+$")
        widths = np.unique(old.lengths[rows])
        is_fixed = len(widths) == 1 and widths[0] > 2
        if old.is_key or is_fixed or old.matching(r"^0\d")[rows].any():
            yield Pattern("float", "has been read as a floating-point number", rows, Needs.BULK)


def _of_texts(old: Values, new: Values, are_texts: Mask, were_dates: Mask) -> Iterator[Pattern]:
    if not (are_texts | were_dates).any():
        return
    then, now = pl.col("then"), pl.col("now")

    def letters(text: "pl.Expr", form: str = "NFD") -> "pl.Expr":
        own = text.str.normalize("NFD") if form == "NFD" else text
        return own.str.replace_all(r"[^A-Za-z0-9]", "").str.to_lowercase()

    def words(text: "pl.Expr") -> "pl.Expr":
        return text.str.to_lowercase().str.extract_all(r"\p{L}+|\d+").list.sort()

    gone = dict.fromkeys(map(ord, {*"".join(old.texts)} - {*"".join(new.texts)}))
    without_gone = pl.Series([text.translate(gone) for text in old.texts], dtype=pl.String)
    inside_words = _replaced_inside_words(old, new, are_texts)
    has_letters = letters(then) != ""
    other_words = words(now).list.set_symmetric_difference(words(then))
    tests = {
        "has lost its leading zeros": then.str.strip_suffix(now).str.contains("^0+$"),
        "has changed its letter case": then.str.to_lowercase() == now.str.to_lowercase(),
        "differs only in accents or punctuation": has_letters
        & ((letters(then) == letters(now)) | (letters(then, "") == letters(now, ""))),
        _CUT: then.str.contains(now, literal=True),
        _EXTENDED: now.str.contains(then, literal=True),
        "has its parts reordered": words(then) == words(now),
        "repeats its own words": other_words.list.len() == 0,
        "has lost certain characters": now == without_gone,
        "has had a search and replace inside words": pl.lit(inside_words),
    }
    found = pl.DataFrame({"then": old.texts, "now": new.texts}).select(**tests)
    for says in tests:
        # Dates are compared by value, so the only text test for them is a swap of day and month.
        rows = found[says].to_numpy() & (are_texts | were_dates if "order" in says else are_texts)
        # Respelling one category, or adding or dropping a word, may be a manual edit. A program
        # truncates or pads to a fixed length.
        is_an_edit = len(np.unique(old.hashes[rows])) == 1
        is_an_edit |= says in (_CUT, _EXTENDED) and len(np.unique(new.lengths[rows])) > 2
        yield Pattern(says, says, rows, Needs.BULK, may_be_deliberate=is_an_edit)


def _replaced_inside_words(old: Values, new: Values, are_texts: Mask) -> "pl.Series":
    """Mask of the texts with an edit that several other words share, as in Station → Streetation."""

    def edit(then: str, now: str) -> tuple[str, str]:
        """The letters that were removed and inserted, and the rest of their word, if any."""
        start = sum(takewhile(bool, map(eq, then, now)))
        end = sum(takewhile(bool, map(eq, then[start:][::-1], now[start:][::-1])))
        removed, inserted = then[start : len(then) - end], now[start : len(now) - end]
        rest = "".join(takewhile(str.isalpha, then[len(then) - end :]))
        return f"{removed} {inserted}", rest if (removed + inserted).isalpha() else ""

    pairs = zip(old.texts, new.texts, are_texts, strict=True)
    edits = [edit(then, now) if is_text else ("", "") for then, now, is_text in pairs]
    rest = pl.col("rest")
    is_shared = (rest != "") & (rest.n_unique().over("edit") >= FEW)
    return pl.DataFrame(edits, ["edit", "rest"], orient="row").select(is_shared).to_series()

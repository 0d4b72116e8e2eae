"""Faults in the values of a layer. Each picks at random among the columns that it would change."""

import numpy as np
import pandas as pd

from benchmarks.reported_faults import differs, enough, in_a_column

_ISO = r"^(\d{4})-(\d\d)-(0[1-9]|1[0-2])(?!\d)"
_SLASHED = r"^(\d\d?)([-/.])(\d\d?)\2(\d{4})"


def _swapped(it):
    pairs = [
        (a, b)
        for a in it.columns
        for b in it.columns
        if a < b and it.layer[a].dtype == it.layer[b].dtype
    ]
    for number in it.chance.permutation(len(pairs)):
        one, other = pairs[number]
        if enough(it, differs(it.layer[one], it.layer[other]).sum()):
            it.column = f"{one} and {other}"
            return it.layer.assign(**{one: it.layer[other], other: it.layer[one]})
    return None


def _texts(change):
    return lambda it, column: column.map(change, na_action="ignore")


def _to_six_digits(it, column):
    """As a spreadsheet shows a long number, or a whole-number column keeps a fraction."""
    if column.dtype.kind == "i":
        return column.map(lambda number: int(float(f"{number:.6g}")), na_action="ignore").astype(
            column.dtype
        )
    return column.round()


def _day_for_month(it, column):
    return column.str.replace(_ISO, r"\1-\3-\2", regex=True).str.replace(
        _SLASHED, r"\3\2\1\2\4", regex=True
    )


def _renamed(it, column):
    shares = column[column != ""].value_counts(normalize=True)
    usual = shares.index[shares >= 0.1]
    return column.replace(name := it.chance.choice(usual), f"{name} (new)") if len(usual) else None


def _with_placeholder(it, column):
    return (
        column.fillna(-9999)
        if column.isna().mean() > 0.05
        else column.mask(column.index.isin(it.some(0.1)), -9999)
    )


def _cut(it, column):
    lengths = column.dropna().str.len()
    return column.str[: int(lengths[lengths > 0].quantile(0.7))] if lengths.any() else None


NUMBER, TEXT, EITHER = "if", "O", "ifO"
FAULTS = {
    "values: times 100": in_a_column(lambda it, column: column * 100, NUMBER),
    "values: in feet": in_a_column(lambda it, column: (column / 0.3048).round(2), NUMBER),
    "values: two columns swapped": _swapped,
    "values: a column shifted by a row": in_a_column(
        lambda it, column: pd.Series(column.iloc[np.roll(column.index, 1)].array), EITHER
    ),
    "values: leading zeros lost": in_a_column(
        lambda it, column: column.str.replace(r"^0+(\d+)$", r"\1", regex=True), TEXT
    ),
    "values: digits lost": in_a_column(_to_six_digits, NUMBER),
    "values: encoded twice": in_a_column(
        _texts(lambda text: text.encode().decode("latin-1")), TEXT
    ),
    "values: characters replaced": in_a_column(
        _texts(lambda text: text.encode("ascii", "replace").decode()), TEXT
    ),
    "values: text cut": in_a_column(_cut, TEXT),
    "values: in capitals": in_a_column(_texts(str.upper), TEXT),
    "values: day and month swapped": in_a_column(_day_for_month, TEXT),
    "values: blanks turned to 0": in_a_column(lambda it, column: column.fillna(0), NUMBER),
    "values: -9999": in_a_column(_with_placeholder, NUMBER),
    "values: one everywhere": in_a_column(
        lambda it, column: column.where(column.isna(), column.dropna().iloc[0]), EITHER
    ),
    "values: a category renamed": in_a_column(_renamed, TEXT),
    "values: blank in one area": in_a_column(
        lambda it, column: column.mask(column.index.isin(it.region(0.15))), EITHER
    ),
}

"""Faults in the values of a layer. Each picks at random among the columns that it would change."""

import numpy as np
import pandas as pd

_ISO = r"^(\d{4})-(\d\d)-(0[1-9]|1[0-2])(?!\d)"
_SLASHED = r"^(\d\d?)([-/.])(\d\d?)\2(\d{4})"


def _in_a_column(spoil, kinds):
    """A column counts if the fault changes a twentieth of the rows, and twenty."""

    def inject(it):
        for name in it.chance.permutation(
            it.layer.columns.drop(["geometry", *filter(None, [it.key])])
        ):
            column = it.layer[name]
            kind = (
                "number"
                if column.dtype.kind in "if"
                else "text"
                if column.dtype.kind == "O"
                else ""
            )
            spoilt = spoil(it, column) if kind in kinds and column.notna().any() else None
            if spoilt is not None and _differing(column, spoilt) >= max(20, len(column) / 20):
                it.column = name
                return it.layer.assign(**{name: spoilt})
        return None

    return inject


def _differing(one, other):
    return ((one != other).fillna(True) & ~(one.isna() & other.isna())).sum()


def _swapped(it):
    pairs = [
        (a, b)
        for a in it.columns
        for b in it.columns
        if a < b and it.layer[a].dtype == it.layer[b].dtype
    ]
    for number in it.chance.permutation(len(pairs)):
        one, other = pairs[number]
        if _differing(it.layer[one], it.layer[other]) >= max(20, len(it.layer) / 20):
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


NUMBER, TEXT, EITHER = ("number",), ("text",), ("number", "text")
FAULTS = {
    "values: times 100": _in_a_column(lambda it, column: column * 100, NUMBER),
    "values: in feet": _in_a_column(lambda it, column: (column / 0.3048).round(2), NUMBER),
    "values: two columns swapped": _swapped,
    "values: a column shifted by a row": _in_a_column(
        lambda it, column: pd.Series(column.iloc[np.roll(column.index, 1)].array), EITHER
    ),
    "values: leading zeros lost": _in_a_column(
        lambda it, column: column.str.replace(r"^0+(\d+)$", r"\1", regex=True), TEXT
    ),
    "values: digits lost": _in_a_column(_to_six_digits, NUMBER),
    "values: encoded twice": _in_a_column(
        _texts(lambda text: text.encode().decode("latin-1")), TEXT
    ),
    "values: characters replaced": _in_a_column(
        _texts(lambda text: text.encode("ascii", "replace").decode()), TEXT
    ),
    "values: text cut": _in_a_column(_cut, TEXT),
    "values: in capitals": _in_a_column(_texts(str.upper), TEXT),
    "values: day and month swapped": _in_a_column(_day_for_month, TEXT),
    "values: blanks turned to 0": _in_a_column(lambda it, column: column.fillna(0), NUMBER),
    "values: -9999": _in_a_column(_with_placeholder, NUMBER),
    "values: one everywhere": _in_a_column(
        lambda it, column: column.where(column.isna(), column.dropna().iloc[0]), EITHER
    ),
    "values: a category renamed": _in_a_column(_renamed, TEXT),
    "values: blank in one area": _in_a_column(
        lambda it, column: column.mask(column.index.isin(it.region(0.15))), EITHER
    ),
}

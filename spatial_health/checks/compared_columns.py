"""The columns that `values` compares, and how it speaks of one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import Named
from spatial_health.checks.numbers import Number, Told
from spatial_health.common.names import find_column, same_columns
from spatial_health.common.wording import figure, percent
from spatial_health.geo.arrays import Mask
from spatial_health.measures.statistics import FEWEST_VALUES, STATISTICS, ColumnStatistics
from spatial_health.model.report import ColumnView

DAMAGED = "damaged_values_ratio"
_ADVICE = (
    "Look at the step that last wrote this column: an export, a spreadsheet, a join or a cast."
)


@dataclass(frozen=True)
class Compared:
    name: str
    earlier_name: str
    now: ColumnStatistics
    earlier: list[ColumnStatistics]

    @property
    def has_enough(self) -> bool:
        return min(each.filled for each in (self.now, *self.earlier)) >= FEWEST_VALUES


def compared(evidence: Evidence) -> dict[str, Compared]:
    """The columns to compare: all but row numbers, and text that could not be decoded."""
    profiles = [past.profile for past in evidence.history]
    if evidence.load == "snapshot":
        profiles = [evidence.reference] if evidence.reference else []
    elif len(unusual := [past.profile for past in evidence.history if past.released]) == 1:
        profiles = [profile for profile in profiles if profile is not unusual[0]] or unusual
    if evidence.area and evidence.reference and not profiles:
        profiles = [evidence.reference]  # what the baseline was started from
    earlier = [profile[STATISTICS].by_name for profile in profiles if STATISTICS in profile]
    now = evidence.batch[STATISTICS].by_name
    left_out = {find_column(name, list(now)) for name in evidence.ignore_columns}
    found = {}
    for then, name in same_columns(list(earlier[0]), list(now)).items() if earlier else ():
        if name and name not in left_out:
            own = [each[then] for each in earlier if then in each]
            ample = [each for each in own if each.filled >= FEWEST_VALUES]
            undecoded = any("undecoded characters" in each.traits for each in (now[name], own[0]))
            if not (undecoded or (now[name].numbers_rows and own[0].numbers_rows)):
                found[name] = Compared(name, then, now[name], ample or own)
    return found


def number_of(
    column: str, part: str, says: str, named: Callable[[], Named], /, **more: object
) -> Number:
    fields: dict[str, Any] = {"name": DAMAGED, "kind": "values_damaged", "advice": _ADVICE} | more
    fields["tell"] = lambda typical: Told(says, [named()])
    return Number(part=f"{part} {column}".strip(), about=column, **fields)


def naming(
    evidence: Evidence, column: str, picks: Callable[[], Mask] | None = None
) -> Callable[[], Named]:
    """Name the rows that `picks` gives. In a snapshot, prefer those new or edited in this column."""

    def named() -> Named:
        edition, changes = evidence.edition, evidence.changes
        chosen = picks() if picks else edition.hashes(column) > 0
        fresh = changes.fresh(changes.columns.get(column, False)) if changes else chosen
        rows = np.flatnonzero(chosen & fresh if (chosen & fresh).any() else chosen)
        return Named(edition, rows, f"{column} looks damaged")

    return named


def before_and_after(own: Compared) -> ColumnView:
    def facts(of: ColumnStatistics) -> dict[str, str]:
        found = {
            "rows with a value": percent(of.filled / max(of.rows, 1)),
            "quartiles, without sign or zeros": ", ".join(map(figure, of.quartiles)),
            "longest text": str(max(of.lengths, default="")),
            "commonest value": percent(of.commonest) * bool(of.commonest),
            "common values": ", ".join(
                f"{n} ({percent(s)})" for n, s in [*of.categories.items()][:4]
            ),
        }
        found |= {f"is {name}": percent(share) for name, share in of.placeholders.items()}
        return found | {
            f"{'is' if name in ('number', 'time', 'text') else 'has'} {name}": percent(share)
            for name, share in of.traits.items()
        }

    before, after = facts(own.earlier[0]), facts(own.now)
    rows = [(name, before.get(name, "0%"), after.get(name, "0%")) for name in {**before, **after}]
    return ColumnView(
        name=own.name,
        facts=tuple(row for n, row in enumerate(rows) if row[1] != row[2] or (n < 5 and row[1])),
    )

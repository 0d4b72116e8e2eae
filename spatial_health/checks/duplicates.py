"""Are more rows, ids or locations repeated than usual?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from spatial_health.checks.base import Check, Evidence, Finding, Mark, Marker, Thresholds, chained
from spatial_health.checks.learned import FEWEST_ROWS, Rule, finding_of, learned, usual_level
from spatial_health.common.names import find_column
from spatial_health.common.wording import percent, plural
from spatial_health.measures.columns import COLUMNS, filled
from spatial_health.measures.condition import Condition
from spatial_health.measures.counts import COUNTS
from spatial_health.measures.samples import BY_ID, BY_PLACE
from spatial_health.measures.values import Unique
from spatial_health.model.profile import Profile
from spatial_health.model.report import CauseKind

if TYPE_CHECKING:
    from spatial_health.compare.repeats import Repeats
    from spatial_health.geo.rows import Rows

_TWICE = "Look for a load that ran twice, or for paging without a fixed order."
# By name: what is allowed on top of the usual share, the wording, and the cause.
_RULES: dict[str, tuple[float, str, CauseKind, str]] = {
    "repeated_rows_ratio": (0.01, "are copies of another", "loaded_twice", _TWICE),
    "repeated_ids_ratio": (
        0,
        "repeat another row's id",
        "repeated_ids",
        "Look for a join that matched twice, or for ids that were cut short.",
    ),
    "missing_ids_ratio": (0, "have no id", "missing_ids", "Look for a join that found no match."),
    "stacked_ratio": (
        0.02,
        "are stacked {where}",
        "stacked",
        "Look for a geocoder that fell back on a default place.",
    ),
    "repeated_locations_ratio": (0.03, "repeat another row's geometry", "loaded_twice", _TWICE),
}


class Limits(Thresholds):
    max_repeated_rows_ratio: float | None = learned("share of rows that may be copies of another")
    max_repeated_ids_ratio: float | None = learned("share of rows that may repeat an id")
    max_missing_ids_ratio: float | None = learned("share of rows that may have no id")
    max_stacked_ratio: float | None = learned("share of rows that may lie at one place")
    max_repeated_locations_ratio: float | None = learned("share of rows that may repeat a geometry")


def shared_ids(profile: Profile, id_column: str | None) -> Unique | None:
    name = find_column(id_column, list(profile[COLUMNS].by_name)) if COLUMNS in profile else None
    return Unique([name]) if name else None


def conditions(evidence: Evidence, limits: Limits) -> list[Condition]:
    """Ids are counted exactly wherever the count may hold a batch, or be compared with later."""
    key = shared_ids(evidence.batch, evidence.id_column)
    matters = evidence.reference is not None or limits.max_repeated_ids_ratio is not None
    return [key] if key and matters and evidence.can_read_again else []


def _shares(profile: Profile, id_column: str | None) -> tuple[dict[str, float], "Repeats"]:
    from spatial_health.compare import repeats

    found, columns = repeats.of(profile), profile[COLUMNS].by_name
    shares = {
        "repeated_rows_ratio": found.rows,
        "stacked_ratio": found.stack,
        "repeated_locations_ratio": found.locations,
    }
    if name := find_column(id_column, list(columns)):
        # The sample would miss a few. Of the rows that share an id, at least half are repeats.
        sharing = (
            profile[key].count if (key := shared_ids(profile, id_column)) and key in profile else 0
        )
        shares["repeated_ids_ratio"] = max(found.ids or 0, sharing / 2 / profile.features)
        shares["missing_ids_ratio"] = 1 - columns[name].filled / profile.features
    return shares, found


def evaluate(evidence: Evidence, limits: Limits) -> Finding:
    rows, reference = evidence.batch.features, evidence.reference
    if not rows:
        return Finding.not_evaluated("the batch has no rows")
    shares, found = _shares(evidence.batch, evidence.id_column)
    before: dict[str, float] = {}
    if evidence.load == "snapshot" and reference and reference.features and COLUMNS in reference:
        before = _shares(reference, evidence.id_column)[0]

    rules, warnings = [], []
    for name, (allowance, wording, kind, cause) in _RULES.items():
        if (share := shares.get(name)) is None:
            continue
        about = "about " if found.estimated and name != "missing_ids_ratio" else ""
        says = f"{about}{plural(round(share * rows), 'row')} ({percent(share)}) "
        says += wording.format(where=found.stack_where)
        # A few rows more are no breach, except where there were no faulty ids at all.
        limit = usual_level(evidence, name, before.get(name), allowance)
        if limit and limit.value:
            limit = replace(
                limit, value=limit.value + max(0, (FEWEST_ROWS - 0.5) / rows - allowance)
            )
        rules.append(rule := Rule(name, share, limit, says, kind, cause))
        if (
            rule.applied(evidence) is None
            and share > allowance
            and (share * rows > 2.5 or not allowance)
        ):
            warnings.append(says)

    summary = (
        f"{percent(found.rows)} of the rows and {percent(found.locations)} of the geometries repeat"
    )
    markers: dict[str, Marker] = {
        "missing_ids_ratio": partial(_mark_missing, evidence.id_column or ""),
        "repeated_ids_ratio": lambda rows: [
            Mark(key.indices(rows), key.reason) for key in evidence.conditions.get("duplicates", ())
        ],
        "stacked_ratio": partial(_mark_stack, found.stack_at),
        "repeated_rows_ratio": partial(_mark_copies, {}),
    }
    names = [rule.name for rule in rules if rule.measurement(evidence).breached]
    if "repeated_rows_ratio" in names:  # of a row's copies, one may go on
        del markers["repeated_ids_ratio"]
    breached = [marker for name, marker in markers.items() if name in names]
    return finding_of(
        evidence,
        rules,
        ("about " if found.estimated else "") + summary,
        warnings=[f"{warnings[0]}; there is nothing to show whether that is usual"]
        if warnings
        else [],
        marker=chained(*breached) if breached else None,
    )


def _mark_copies(seen: dict[tuple[int, int], object], rows: "Rows") -> Iterator[Mark]:
    """All but one of each row's copies. `setdefault` is atomic, so threads can share `seen`."""
    keys = zip(map(hash, rows.chunk.wkb), rows.attribute_hashes.tolist(), strict=True)
    copies = [seen.setdefault(key, own := object()) is not own for key in keys]
    yield Mark(rows.indices[copies], "a copy of another row")


def _mark_missing(id_column: str, rows: "Rows") -> Iterator[Mark]:
    yield Mark(rows.indices[~filled(rows.column(id_column))], "has no id")


def _mark_stack(place: tuple[float, float] | None, rows: "Rows") -> Iterator[Mark]:
    yield Mark(rows.indices[(rows.centres == place).all(axis=1)], "stacked on one place")


CHECK = Check(
    "duplicates", [COUNTS, COLUMNS, BY_PLACE, BY_ID], Limits, evaluate, conditions=conditions
)

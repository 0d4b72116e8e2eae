"""The numbers of `attributes`: for each column, the share of its usual values that it has lost."""

from collections.abc import Iterator
from functools import partial

from spatial_health.checks import usual
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Number, Told
from spatial_health.common.names import LOADER_IDS, find_column, same_columns
from spatial_health.common.wording import percent
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.portable import is_added_id
from spatial_health.measures.statistics import is_tables_own
from spatial_health.measures.summaries import has_summaries
from spatial_health.model.profile import Profile

_number = partial(Number, name="values_lost_ratio", kind="columns_changed", advice="")


def numbers(evidence: Evidence) -> Iterator[Number]:
    columns, reference = evidence.batch[COLUMNS].by_name, evidence.reference
    if evidence.load == "incremental":
        yield from (_in_feed(evidence, name) for name in columns)
    elif reference and COLUMNS in reference:
        earlier = reference[COLUMNS].by_name
        for then, now in counterparts(evidence, reference).items():
            if now and now in columns and earlier[then].filled:
                yield _in_snapshot(evidence, now, then, earlier[then].filled, reference.features)


def counterparts(evidence: Evidence, earlier: Profile) -> dict[str, str | None]:
    """By each earlier column that the batch must have too, what it is called there."""
    batch, names = evidence.batch, list(earlier[COLUMNS].by_name)
    found = same_columns(names, batch[COLUMNS].names)
    # A reference may have columns of its own. The dataset's own history may not.
    ignored = () if evidence.history else [find_column(n, names) for n in evidence.ignore_columns]
    is_alike = batch.format == earlier.format and (evidence.history or batch.format != "postgis")

    def is_made_by_loading(name: str) -> bool:
        return name.casefold() in LOADER_IDS or (
            not is_alike and (is_tables_own(name, earlier) or is_added_id(name, earlier))
        )

    return {
        name: own
        for name, own in found.items()
        if name not in ignored and (own or not is_made_by_loading(name))
    }


def _in_feed(evidence: Evidence, name: str) -> Number:
    """Its value is the share of rows with a value, negated so that higher is worse."""
    rows, filled = evidence.batch.features, evidence.batch[COLUMNS].by_name[name].filled
    return _number(
        part=name,
        value=-filled / rows,
        rows=rows if filled else None,
        chance=lambda typical: usual.by_chance(-typical * (1 + typical) * rows) / rows,
        shown=lambda value, typical: 1 - value / typical if typical else 0,
        tell=lambda typical: _told(evidence, name, name, -typical),
    )


def _in_snapshot(
    evidence: Evidence, name: str, earlier: str, before: int, rows_before: int
) -> Number:
    rows, filled = evidence.batch.features, evidence.batch[COLUMNS].by_name[name].filled
    # Rows that are added without a value empty nothing.
    share, due = before / rows_before, before * min(1, rows / rows_before)
    replaced = len(changes.added) + len(changes.removed) if (changes := evidence.changes) else 0
    return _number(
        part=name,
        value=max(0, 1 - filled / due),
        rows=None if share == 1 and not filled else max(1, round(due)),
        chance=lambda typical: usual.by_chance(share * (1 - share) * min(replaced, rows)) / due,
        swing=usual.LIVE_SWING * evidence.turnover * (1 - share),
        always_adds_up=True,
        tell=lambda typical: _told(evidence, name, earlier, share),
    )


def _told(evidence: Evidence, name: str, earlier: str, before: float) -> Told:
    batch, changes = evidence.batch, evidence.changes
    now = percent(batch[COLUMNS].by_name[name].filled / batch.features)
    said = f"column {name!r} has a value in {now} of the rows, against {percent(before)} before"
    if not (has_summaries(batch) and name in evidence.edition.columns):
        return Told(said)
    from spatial_health.checks.naming import Named

    blank = evidence.edition.hashes(name) == 0
    if changes and earlier in changes.before.columns:
        old, new = changes.all_pairs
        blank[new[changes.before.hashes(earlier)[old] == 0]] = False
    return Told(said, [Named(evidence.edition, blank.nonzero()[0], f"{name} has no value")])

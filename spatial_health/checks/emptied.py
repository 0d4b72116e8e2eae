"""The numbers of `attributes`: for each column, the share of its usual values that it has lost."""

from collections.abc import Iterator
from functools import partial

from spatial_health.checks import limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.common.names import LOADER_IDS, find_column, same_columns
from spatial_health.common.wording import percent
from spatial_health.editions.measure import edition_of
from spatial_health.measures.columns import COLUMNS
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
            not is_alike and (is_tables_own(name, earlier) or _is_added_id(name, earlier))
        )

    return {
        name: own
        for name, own in found.items()
        if name not in ignored and (own or not is_made_by_loading(name))
    }


def is_tables_own(column: str, profile: Profile) -> bool:
    """Whether a table has filled it in itself, so that its values are not compared."""
    edition = edition_of(profile)
    return profile.format == "postgis" and not (
        edition and column in edition.description.attributes
    )


def _is_added_id(column: str, profile: Profile) -> bool:
    from spatial_health.editions.fingerprint import is_added_id

    return bool((edition := edition_of(profile)) and is_added_id(column, edition))


def _in_feed(evidence: Evidence, name: str) -> Number:
    """Its value is the share of rows with a value, negated so that higher is worse."""
    rows, filled = evidence.batch.features, evidence.batch[COLUMNS].by_name[name].filled
    return _number(
        part=name,
        value=-filled / rows,
        rows=rows,
        level=limits.SHARE,
        shown=lambda value, typical: 1 - value / typical if typical else 0,
        explain=lambda typical: _explanation(evidence, name, name, -typical),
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
        noise=limits.sampling_noise(share * (1 - share) * min(replaced, rows)) / due,
        swing=limits.LIVE_SWING * evidence.turnover * (1 - share),
        always_adds_up=True,
        explain=lambda typical: _explanation(evidence, name, earlier, share),
    )


def _explanation(evidence: Evidence, name: str, earlier: str, before: float) -> Explanation:
    batch, changes = evidence.batch, evidence.changes
    now = percent(batch[COLUMNS].by_name[name].filled / batch.features)
    said = f"column {name!r} has a value in {now} of the rows, against {percent(before)} before"
    if not (edition_of(batch) and name in evidence.edition.attributes):
        return Explanation(said)
    from spatial_health.checks.naming import Named
    from spatial_health.measures import meaning

    blank = meaning.of(evidence.edition.values(name)).hashes == 0
    if changes and earlier in changes.before.attributes:
        old, new = changes.all_pairs
        blank[new[meaning.of(changes.before.values(earlier)).hashes[old] == 0]] = False
    return Explanation(said, [Named(evidence.edition, blank.nonzero()[0], f"{name} has no value")])

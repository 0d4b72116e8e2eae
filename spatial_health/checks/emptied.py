"""The signal of the `attributes` check: the share of each column's values that became null."""

from collections.abc import Iterator

from spatial_health.checks import limits
from spatial_health.checks.evidence import Evidence
from spatial_health.checks.naming import OffendingRows
from spatial_health.checks.numbers import Explanation, Number
from spatial_health.common.names import LOADER_IDS, find_column, same_columns
from spatial_health.common.wording import percent
from spatial_health.compare.changes import Changes
from spatial_health.editions.fingerprint import is_added_id
from spatial_health.editions.measure import edition_of
from spatial_health.measures import meaning
from spatial_health.measures.columns import COLUMNS
from spatial_health.measures.columns import filled as filled_in
from spatial_health.model.profile import Profile


def numbers(evidence: Evidence) -> Iterator[Number]:
    columns = evidence.batch[COLUMNS].by_name
    reference = evidence.reference
    if not evidence.reference_batch:  # prefer the last accepted batch to a configured reference
        accepted = (past.profile for past in evidence.recorded.batches if COLUMNS in past.profile)
        reference = next(accepted, reference)
    if evidence.load == "incremental" or not (reference and reference.features):
        yield from (_in_feed(evidence, name) for name in columns)
    elif COLUMNS in reference:
        for then, now in counterparts(evidence, reference).items():
            if now and now in columns and reference[COLUMNS].by_name[then].filled:
                yield _in_snapshot(evidence, reference, now, then)


def counterparts(evidence: Evidence, earlier: Profile) -> dict[str, str | None]:
    """Map each required column of `earlier` to its name in the batch, or to None if it is gone."""
    batch = evidence.batch
    names = list(earlier[COLUMNS].by_name)
    found = same_columns(names, batch[COLUMNS].names)
    # `ignore_columns` excuses a column that only a reference has, not one in accepted batches.
    has_history = bool(evidence.recorded.batches)
    edition = edition_of(earlier)
    ignored = [find_column(n, names) for n in evidence.declared.ignore_columns if not has_history]
    is_alike = batch.format == earlier.format and (has_history or batch.format != "postgis")

    def is_made_by_loading(name: str) -> bool:
        if name.casefold() in LOADER_IDS:
            return True
        return not is_alike and bool(
            is_generated_column(name, earlier) or (edition and is_added_id(name, edition))
        )

    return {
        name: own
        for name, own in found.items()
        if name not in ignored and (own or not is_made_by_loading(name))
    }


def is_generated_column(column: str, profile: Profile) -> bool:
    """Whether the PostGIS table generates the column itself, so its values are not compared."""
    edition = edition_of(profile)
    is_kept = edition and column in edition.description.attributes
    return profile.format == "postgis" and not is_kept


def _in_feed(evidence: Evidence, name: str) -> Number:
    """The column's non-null share, negated so that higher is worse."""
    rows = evidence.batch.features
    filled = evidence.batch[COLUMNS].by_name[name].filled
    return Number(
        "values_lost_ratio",
        -filled / rows,
        column=name,
        rows=rows,
        level=limits.FILLED,
        shown=lambda value, typical: 1 - value / typical if typical else 0,
        explain=lambda typical: _explanation(evidence, None, name, name, -typical, -typical * rows),
    )


def _in_snapshot(evidence: Evidence, reference: Profile, name: str, earlier: str) -> Number:
    before = reference[COLUMNS].by_name[earlier].filled
    rows_before = reference.features
    changes = evidence.changes if reference is evidence.reference else None
    rows = evidence.batch.features
    filled = evidence.batch[COLUMNS].by_name[name].filled
    # The expected non-null count does not grow with the rows: adding null rows is not a loss.
    share = before / rows_before
    due = before * min(1, rows / rows_before)
    replaced = len(changes.added) + len(changes.removed) if changes else 0
    return Number(
        "values_lost_ratio",
        max(0, 1 - (filled - _gained(changes, name)) / due),
        column=name,
        rows=None if share == 1 and not filled else max(1, round(due)),
        noise=limits.sampling_noise(share * (1 - share) * min(replaced, rows)) / due,
        swing=limits.LIVE_SWING * evidence.turnover * (1 - share),
        threshold_is_cumulative=True,
        explain=lambda typical: _explanation(evidence, changes, name, earlier, share, due),
    )


def _gained(changes: Changes | None, name: str) -> int:
    """The values that a growing layer has gained with its new rows. They must not hide a loss."""
    if not (changes and changes.exact and (pair := changes.pairs_of.get(name))):
        return 0
    if (growth := len(changes.added) - len(changes.removed)) <= 0:
        return 0
    added, removed = filled_in(pair.new(changes.added)), filled_in(pair.old(changes.removed))
    return max(0, min(growth, int(added.sum() - removed.sum())))


def _explanation(
    evidence: Evidence, changes: Changes | None, name: str, earlier: str, before: float, due: float
) -> Explanation:
    """`before` is the earlier non-null share, and `due` is the expected non-null count."""
    batch = evidence.batch
    filled = batch[COLUMNS].by_name[name].filled
    now = percent(filled / batch.features)
    said = f"column {name!r} has a value in {now} of the rows, against {percent(before)} before"
    said += f": a loss of {percent(1 - (filled - _gained(changes, name)) / due)}" if due else ""
    if not (edition_of(batch) and name in evidence.edition.attributes):
        return Explanation(said)
    blank = meaning.of(evidence.edition.values(name)).hashes == 0
    if changes and earlier in changes.before.attributes:
        old, new = changes.all_pairs
        blank[new[meaning.of(changes.before.values(earlier)).hashes[old] == 0]] = False
    return Explanation(
        said, [OffendingRows(evidence.edition, blank.nonzero()[0], f"{name} has no value")]
    )

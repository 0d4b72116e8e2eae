"""The row summaries that the ledger keeps: only those that a later run needs."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from spatial_health.checks.usual import RECENT_BATCHES
from spatial_health.ledger.database import Transaction
from spatial_health.ledger.series import Series
from spatial_health.measures.summaries import SUMMARIES, Summaries
from spatial_health.model.profile import Profile

SEED = 0
"""In place of a run's id, for the reference that a baseline started from."""
SAMPLE_ROWS = 20_000
"""Of a recent batch that no snapshot will be compared with, unless it is run again."""


def save(sql: Transaction, series: Series, run_id: int, summaries: Summaries) -> None:
    stored = {
        "rate": summaries.rate,
        "row_count": len(summaries.table),
        "summary": summaries.packed,
    }
    sql("summary_save", dataset=series.dataset, layer=series.layer, id=run_id, **stored)


def restored(sql: Transaction, series: Series, run_id: int, profile: Profile) -> Profile:
    """The profile with its row summaries, if they are still kept."""
    has_rows = SUMMARIES in profile and profile.rows
    if has_rows and (row := sql.one("summary_get", **asdict(series), id=run_id)):
        own = profile[SUMMARIES].changed(drawn=row.rate, parts=(row.summary,))
        return Profile(states={**profile.states, SUMMARIES.name: own})
    return profile


def anchor_among(batches: Sequence[Any]) -> int | None:
    """Which of these, newest first, small steps are added up from: the newest with row summaries
    that is `RECENT_BATCHES` back, or else the oldest. None is from before an unusual batch."""
    end = next((n for n, batch in enumerate(batches) if batch.unusual), len(batches))
    kept = [n for n, batch in enumerate(batches[: end + 1]) if batch.row_count is not None]
    return next((n for n in kept if n >= RECENT_BATCHES), max(kept, default=None))


def prune(sql: Transaction, series: Series, accepted: Sequence[Any], own: int, recent: int) -> None:
    """`accepted` are the runs of the baseline, newest first, and `own` is the batch just judged.

    The next batch needs the latest, and a rerun the one before. Each needs the anchor, and the
    batch that will be the anchor in time. The `recent` ones keep a sample.
    """
    by_number: dict[int, Any] = {}
    for run in accepted:  # one run stands for each batch, and an unusual one if there is one
        if run.batch_number not in by_number or run.unusual:
            by_number[run.batch_number] = run
    batches = list(by_number.values())
    anchors = {
        anchor_among(batches),
        *(n + 1 for n in [anchor_among(batches[1:])] if n is not None),
    }
    coming = {n - RECENT_BATCHES for n in anchors if n is not None}
    whole = {
        own,
        *(b.batch_number for n, b in enumerate(batches) if n in {0, 1, *anchors, *coming}),
    }
    sampled = {*list(by_number)[:recent], *sorted(by_number)[-recent:]}
    numbers = {run.id: run.batch_number for run in accepted}
    for row in sql("summary_list", **asdict(series)):
        if (number := numbers.get(row.run_id)) in whole:
            continue
        if number not in sampled:
            sql("summary_delete", **asdict(series), id=row.run_id)
        elif row.row_count > 1.1 * SAMPLE_ROWS:
            profile = Profile.model_validate_json(
                sql.one("baseline_profile", id=row.run_id, layer=row.layer).profile
            )
            kept = restored(sql, series, row.run_id, profile)[SUMMARIES]
            save(
                sql,
                replace(series, layer=row.layer),
                row.run_id,
                kept.changed(most_rows=SAMPLE_ROWS),
            )

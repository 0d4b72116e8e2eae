"""Builds the base that a load of changes is applied to: all earlier accepted batches, in order.

Normally that is a kept edition. If an earlier batch has been accepted or rejected since, the stored
batches of changes are replayed on top of the last edition that is still valid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from spatial_health.editions.applying import applied, empty_like
from spatial_health.editions.edition import Edition
from spatial_health.ledger.entry import Entry
from spatial_health.ledger.kept_editions import SEED, KeptEditions
from spatial_health.ledger.seeds import seed_of
from spatial_health.ledger.series import CHANGES, Series
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError

_REMEMBERED = 60
"""How many preceding run ids a batch of changes stores."""
_ADVICE = "check a full edition once, with load set to snapshot"
_NO_FULL_LOAD = f"the full load that these changes follow is no longer accepted: {_ADVICE}"


@dataclass(frozen=True)
class Base:
    edition: Edition | None
    """None for a first load."""
    after: tuple[int, ...] = ()
    """The ids of the latest accepted runs that it includes, newest first."""
    batch_id: str | None = None
    is_replayed: bool = False
    left_out: Sequence[str] = ()
    """The earlier batches that it lacks because they are held, as messages name them."""


def base_for(entry: Entry, series: Series) -> Base:
    """The base of the changes that `entry` is `known_by`."""
    with entry.baseline(series, entry.known_by) as baseline:
        key = baseline.key
        kept = entry.editions.within(baseline.sql)
        entry.depends_on(baseline, lambda own: [run.id for run in own.before()])
        base = base_of(baseline.sql, kept, baseline.before())
        own = key.has_data_of(key.previous) and kept.find(key.previous.id, CHANGES)
        entry.has_other_result = bool(own) and kept.load(own).description.after != base.after
        if entry.has_other_result and not base.edition:
            raise ConfigError(_NO_FULL_LOAD)
        held = baseline.sql("run_left_out", **vars(key))
    states = {"quarantined": "held", "released": "released but not checked again"}
    return replace(base, left_out=[f"batch {r.batch_id}, which is {states[r.state]}" for r in held])


def base_of(sql: Transaction, kept: KeptEditions, runs: Sequence[Any]) -> Base:
    """`runs` are the accepted ones, newest first."""
    ids = [run.id for run in runs]
    to_apply = list[Edition]()
    for age, run in enumerate(runs):
        changes = kept.load(row) if (row := kept.find(run.id, CHANGES)) else None
        if changes is None or changes.description.after == tuple(ids[age + 1 :][:_REMEMBERED]):
            edition: Edition | None = _whole(kept, kept.find(run.id, ""), f"batch {run.batch_id}")
            break
        to_apply.append(changes)
    else:
        seed = seed_of(sql, kept.dataset) and kept.find(SEED, "")
        edition = _whole(kept, seed, "its reference") if seed else None
        if edition is None and to_apply and to_apply[-1].description.after:
            raise ConfigError(_NO_FULL_LOAD)
    for changes in reversed(to_apply):
        edition = applied(empty_like(changes) if edition is None else edition, changes).edition
    return Base(
        edition, tuple(ids[:_REMEMBERED]), runs[0].batch_id if runs else None, bool(to_apply)
    )


def _whole(kept: KeptEditions, row: Any, which: str) -> Edition:
    if row is None or not (edition := kept.load(row)).description.has_shapes:
        problem = f"the rows of {which} are not kept, so no changes can be applied to them"
        raise ConfigError(f"{problem}: {_ADVICE}")
    return edition

"""Builds the base that a load of changes is applied to: all earlier accepted batches, in order.

Normally that is a kept edition. If an earlier batch has been accepted or rejected since, the stored
batches of changes are replayed on top of the last edition that is still valid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spatial_health.editions.applying import applied, nothing_like
from spatial_health.editions.edition import Edition
from spatial_health.ledger.kept_editions import SEED, KeptEditions
from spatial_health.ledger.series import CHANGES
from spatial_health.model.errors import ConfigError

_REMEMBERED = 60
"""How many preceding run ids a batch of changes stores."""


@dataclass(frozen=True)
class Base:
    edition: Edition | None
    """None for a first load."""
    after: tuple[int, ...] = ()
    """The ids of the latest accepted runs that it includes, newest first."""
    batch_id: str | None = None
    is_replayed: bool = False


def base_of(kept: KeptEditions, runs: Sequence[Any]) -> Base:
    """`runs` are the accepted ones, newest first."""
    ids, to_apply = [run.id for run in runs], list[Edition]()
    for age, run in enumerate(runs):
        changes = kept.load(row) if (row := kept.find(run.id, CHANGES)) else None
        if changes is None or changes.description.after == tuple(ids[age + 1 :][:_REMEMBERED]):
            edition: Edition | None = _whole(kept, kept.find(run.id, ""), f"batch {run.batch_id}")
            break
        to_apply.append(changes)
    else:
        edition = _whole(kept, seed, "its reference") if (seed := kept.find(SEED, "")) else None
        if edition is None and to_apply and to_apply[-1].description.after:
            raise no_full_load()
    for changes in reversed(to_apply):
        edition = applied(nothing_like(changes) if edition is None else edition, changes).edition
    return Base(
        edition, tuple(ids[:_REMEMBERED]), runs[0].batch_id if runs else None, bool(to_apply)
    )


def no_full_load() -> ConfigError:
    return ConfigError(
        "the full load that these changes follow is no longer accepted: "
        "check a full edition once, with load set to snapshot"
    )


def _whole(kept: KeptEditions, row: Any, which: str) -> Edition:
    if row is None or not (edition := kept.load(row)).description.has_shapes:
        raise ConfigError(
            f"the rows of {which} are not kept, so no changes can be applied to them: "
            "check a full edition once, with load set to snapshot"
        )
    return edition

"""The reference that a dataset's baseline was started from."""

from datetime import UTC, datetime

from spatial_health.editions.measure import without_edition
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.base import Frozen
from spatial_health.model.profile import Profile


class Seed(Frozen):
    """A reference that was profiled once, to start a baseline from."""

    reference: str
    profile: Profile
    at: datetime


class _Stored(Frozen):
    seed: Seed | None = None
    replaced: Seed | None = None
    replaced_by: int | None = None
    """The last seed that was dropped, and the baseline decision that did so."""


def start_from(
    sql: Transaction, dataset: str, reference: str, profile: Profile | None, decision_id: int
) -> None:
    """Seed the baseline with a reference's profile. None clears the seed."""
    stored = _stored(sql, dataset)
    if stored.seed:
        stored = _Stored(replaced=stored.seed, replaced_by=decision_id)
    if profile is not None:
        seed = Seed(reference=reference, profile=without_edition(profile), at=datetime.now(UTC))
        stored = _Stored(seed=seed, replaced=stored.replaced)  # the old seed's rows are overwritten
    _save(sql, dataset, stored)


def undo(sql: Transaction, dataset: str, decision_id: int, *, is_latest: bool) -> None:
    """Bring back the seed that a reset dropped. If the latest reset added one, drop that."""
    if (stored := _stored(sql, dataset)).replaced_by == decision_id:
        _save(sql, dataset, _Stored(seed=stored.replaced))
    elif is_latest:
        _save(sql, dataset, stored.model_copy(update={"seed": None}))


def seed_of(sql: Transaction, dataset: str) -> Seed | None:
    return _stored(sql, dataset).seed


def has_lost_seed(sql: Transaction, dataset: str) -> bool:
    return bool((stored := _stored(sql, dataset)).replaced and not stored.seed)


def _stored(sql: Transaction, dataset: str) -> _Stored:
    row = sql.one("baseline_get", dataset=dataset)
    return _Stored.model_validate_json(row.baseline) if row else _Stored()


def _save(sql: Transaction, dataset: str, stored: _Stored) -> None:
    sql("baseline_save", dataset=dataset, baseline=stored.model_dump_json())

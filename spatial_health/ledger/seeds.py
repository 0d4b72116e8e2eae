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


def start_from(sql: Transaction, dataset: str, reference: str, profile: Profile | None) -> None:
    """Seed the baseline with a reference's profile. None clears the seed."""
    seed = None
    if profile is not None:
        seed = Seed(reference=reference, profile=without_edition(profile), at=datetime.now(UTC))
    sql("baseline_save", dataset=dataset, baseline=_Stored(seed=seed).model_dump_json())


def seed_of(sql: Transaction, dataset: str) -> Seed | None:
    row = sql.one("baseline_get", dataset=dataset)
    return _Stored.model_validate_json(row.baseline).seed if row else None

"""The answer of `verify`."""

from spatial_health.model.base import Frozen


class Verification(Frozen):
    """It is true if the data is accepted now."""

    accepted: bool
    why: str
    dataset: str
    fingerprint: str
    """Of the data that was read. It is that of a report on the same data."""
    run_id: int | None = None
    batch_id: str | None = None
    """Of the run that the answer rests on, if any has judged this data."""

    def __bool__(self) -> bool:
        return self.accepted

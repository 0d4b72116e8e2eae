"""The result of `verify`."""

from spatial_health.model.base import Frozen


class Verification(Frozen):
    """Truthy if the data is currently accepted."""

    accepted: bool
    why: str
    dataset: str
    fingerprint: str
    """The hash of the data that was read, equal to `Report.fingerprint` for the same data."""
    run_id: int | None = None
    batch_id: str | None = None
    """The batch of the run that the answer is based on, if any run has judged this data."""

    def __bool__(self) -> bool:
        return self.accepted

"""What a program that starts a run can supply beside the options."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from spatial_health.sources import Progress, no_progress
from spatial_health.sources.urls import OpenStore

if TYPE_CHECKING:
    from spatial_health.sources.postgis.connection import Connect


@dataclass(frozen=True, kw_only=True)
class Caller:
    data: Any = None
    """A batch in memory."""
    connect: "Connect | None" = None
    """Opens the database, in place of `dsn`."""
    connection: Any = None
    """An open connection. Its transaction is used and left open."""
    connect_ledger: "Connect | None" = None
    """Opens a PostgreSQL ledger, in place of `ledger`."""
    progress: Progress = no_progress
    open_store: OpenStore | None = None
    """Opens object storage, in place of the clients' own credentials."""
    announces: bool = True
    """Whether to send notifications. Replays of past batches send none."""
    silent_receivers: set[str] = field(default_factory=set)
    """Receivers that were slow to fail. Runs that share this set wait for each only once."""
    failure: Exception | None = None
    """An error from locating the batch. The run handles it like one of its own."""

"""Runs that could not check. Each is kept until its dataset has a verdict again."""

import time
from datetime import datetime, timedelta
from typing import Any

from spatial_health.common.dates import day_in
from spatial_health.common.wording import first_few
from spatial_health.config.options import Options, as_list
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.base import Frozen
from spatial_health.model.errors import SpatialHealthError, printable, redact
from spatial_health.sources.urls import public_name


class RecordedError(Frozen):
    dataset: str
    batch_id: str
    source: str
    message: str
    first_at: datetime
    last_at: datetime

    def to_dict(self) -> dict[str, Any]:
        times = {"first_at": self.first_at.isoformat(), "last_at": self.last_at.isoformat()}
        return vars(self) | times


def save(sql: Transaction, dataset: str, options: Options, problem: SpatialHealthError) -> None:
    sql("error_save", **_key(dataset, options), message=printable(str(problem)), now=time.time())


def clear(sql: Transaction, dataset: str, options: Options) -> None:
    """Clear the errors that are resolved by a verdict under these options."""
    judged = _key(dataset, options)
    for error in listed(sql, dataset):
        if not _outlasts(error, judged["batch_id"], judged["source"]):
            sql("error_clear", dataset=dataset, batch_id=error.batch_id, source=error.source)


def _outlasts(error: RecordedError, batch_id: str, source: str) -> bool:
    """An error survives a verdict on another item of its batch, or on an earlier day's batch."""
    if batch_id and error.batch_id == batch_id:
        return error.source != source
    judged, unchecked = day_in(batch_id or source), day_in(error.batch_id or error.source)
    # A future date is a typo. No later verdict would ever clear its error.
    return bool(judged and unchecked and judged < unchecked <= error.last_at.date() + timedelta(1))


def listed(sql: Transaction, dataset: str | None = None) -> list[RecordedError]:
    """Newest first."""
    return [RecordedError(**vars(row)) for row in sql("error_list", dataset=dataset or "")]


def _key(dataset: str, options: Options) -> dict[str, str]:
    """Uses only the options, since the source may be unreachable."""
    paths = first_few([*map(public_name, as_list(options.path or ()))], 1)
    source = printable(redact(paths or options.table or options.schema or ""))
    return {"dataset": dataset, "batch_id": options.batch or "", "source": source}

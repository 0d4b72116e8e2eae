"""Known exceptions: offending rows that a person has accepted for as long as they do not change."""

import time
from collections import Counter
from collections.abc import Collection
from typing import Any

from pydantic import Field, Json

from spatial_health.ledger.runs import Decided, Run
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.errors import ConfigError
from spatial_health.model.offences import MOST_EXCEPTIONS, Offence, Offences
from spatial_health.model.rows import Offender


class KnownException(Decided):
    layer: str
    check: str = Field(alias="check_name")
    key: str = Field(alias="row_key", exclude=True)
    offender: Json[Offender]

    def to_dict(self) -> dict[str, Any]:
        offender = self.offender.model_dump(mode="json", exclude={"position"})
        return super().to_dict() | {"layer": self.layer or None, "offender": offender}


def listed(sql: Transaction, dataset: str | None) -> list[KnownException]:
    return KnownException.of_rows(sql("exception_list", dataset=dataset or ""))


def add(sql: Transaction, released: Run) -> list[Offence]:
    """Store a just-released run's offending rows as known exceptions, and return them."""
    problem = f"run {released.id} cannot be released as exceptions"
    if not (kept := sql.one("offending_get", id=released.id)):
        raise ConfigError(
            f"{problem}: its rows were not kept. Check it again, with the diagnosis on"
        )
    found = Offences.model_validate_json(kept.listed)
    if found.too_many:
        raise ConfigError(
            f"{problem}: it has over {MOST_EXCEPTIONS:,} offending rows, or only a sample of them"
        )
    if not found.rows:
        raise ConfigError(f"{problem}: what holds it is not a matter of single rows")
    # Another batch with the same rows may have been released since this one was judged.
    known = Counter((each.layer, each.check, each.key) for each in listed(sql, released.dataset))
    for row in (row for row in found.rows if row.number > known[row.layer, row.check, row.key]):
        sql(
            "exception_add",
            decision_id=released.decision_id,
            dataset=released.dataset,
            **row.model_dump(include={"layer", "check", "key"}),
            offender=row.offender.model_dump_json(exclude_defaults=True),
        )
    return list(found.rows)


def forget(sql: Transaction, dataset: str | None, ids: Collection[int], by: str) -> None:
    known = {each.id for each in listed(sql, dataset)}
    for unknown in sorted({*ids} - known):
        raise ConfigError(
            f"there is no exception {unknown}{f' in dataset {dataset!r}' if dataset else ''}"
        )
    for each in ids:
        sql("exception_forget", id=each, by=by, now=time.time())

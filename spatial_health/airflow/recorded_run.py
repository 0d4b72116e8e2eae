"""A pointer to the gate's run in the ledger. The task pushes it to XCom for the plugin."""

import os
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from spatial_health.airflow import connections
from spatial_health.config.datasets import LEDGER_VARIABLE
from spatial_health.ledger import runs
from spatial_health.ledger.database import Ledger
from spatial_health.ledger.transaction import Transaction
from spatial_health.model.base import Frozen
from spatial_health.model.errors import ConfigError

RECORDED_KEY = "recorded_run"


class RecordedRun(Frozen):
    run_id: int
    recorded_at: datetime
    """Distinguishes the run from one with the same id in another ledger, and is hard to guess."""
    conn_id: str | None
    file: str | None
    """The SQLite file. A connection string is never stored, since it may contain a password."""
    map_index: int = -1
    remark: str
    """The outcome of the last review answer."""
    show_values: bool = False

    @classmethod
    def of(cls, ledger: Ledger, run_id: int, **more: Any) -> "RecordedRun":
        with ledger.reading() as sql:
            run = runs.get(sql, run_id)
        file = None if callable(ledger.location) else str(ledger.location.absolute())
        return cls(run_id=run_id, recorded_at=run.recorded_at, file=file, **more)

    def ledger(self, named: Callable[[], str | Path | None]) -> Ledger:
        """The ledger, read-only. `named` supplies it if neither `conn_id` nor `file` is set."""
        if self.conn_id:
            ledger = Ledger.at(*connections.Connections().ledger(self.conn_id))
        else:
            ledger = Ledger(Path(self.file)) if self.file else Ledger.at(named())
        return replace(ledger, untouched=True)

    def run_in(self, sql: Transaction) -> runs.Run:
        if not (run := runs.find(sql, self.run_id, self.recorded_at)):
            raise ConfigError(f"this ledger did not record the gate's run {self.run_id}")
        return run

    def find(self) -> tuple[Ledger, runs.Run]:
        with (ledger := self.ledger(partial(os.getenv, LEDGER_VARIABLE))).reading() as sql:
            return ledger, self.run_in(sql)

"""Callbacks that write a critical log line, for log-based alerting.

They are in the installed package because a deadline's callback is imported outside its DAG file.
"""

import logging
from typing import Any

from spatial_health.model.errors import printable, redact

_log = logging.getLogger("airflow.task.spatial_health")


def log_failure(context: Any) -> None:
    """For `on_failure_callback`."""
    ti = context["ti"]
    cause = printable(redact(str(context.get("exception", "see the task's log"))))
    _log.critical("%s.%s failed in run %s: %s", ti.dag_id, ti.task_id, ti.run_id, cause)


def log_missed_deadline(context: Any = None) -> None:
    """For a `DeadlineAlert`'s `SyncCallback`."""
    run = (context or {}).get("dag_run", {})
    _log.critical("%s missed its deadline in run %s", run.get("dag_id"), run.get("dag_run_id"))

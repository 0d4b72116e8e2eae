"""What the DAGs' tasks share about the run that they are in."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException


def param(name: str) -> Any:
    return get_current_context()["params"][name]


def day() -> date:
    """A run that is triggered by hand may have no logical date."""
    run = get_current_context()["dag_run"]
    return (run.logical_date or run.run_after).date()


@contextmanager
def no_retry_on(error_type: type[Exception]) -> Iterator[None]:
    try:
        yield
    except error_type as error:
        raise AirflowFailException(str(error)) from None

"""Keeps a person's answer across the tries of a task, until the ledger has it."""

from collections.abc import Iterator
from contextlib import contextmanager

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from spatial_health.airflow import compat
from spatial_health.airflow.review import APPROVE, REJECT, Answer
from spatial_health.model.errors import first_line

_KEY = "spatial_health_answer"


def left_over(context: Context) -> Answer | None:
    """One that an earlier try could not act on."""
    store = compat.store_across_tries(context)
    kept = store.get(_KEY) if store and context["ti"].try_number > 1 else None
    return Answer.model_validate(kept) if kept else None


@contextmanager
def until_done(context: Context, answer: Answer | None) -> Iterator[None]:
    """A retry clears the task's XComs, and cannot read the answer from its request."""
    if not (answer and answer.option in (APPROVE, REJECT)):
        yield
    elif store := compat.store_across_tries(context):
        store.set(_KEY, answer.model_dump(mode="json"))
        yield
        store.delete(_KEY)
    else:
        try:
            yield
        except Exception as error:  # a retry would go on as if nobody had answered
            raise AirflowFailException(
                f"{answer.by} answered {answer.option}, which may not be in the ledger: "
                f"{first_line(error)}. Decide on run {answer.run_id} again, and clear this task"
            ) from error

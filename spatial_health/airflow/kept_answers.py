"""Persists a review answer across task retries, until it is recorded in the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from spatial_health.airflow import compat
from spatial_health.airflow.review import APPROVE, REJECT, Answer
from spatial_health.model.errors import first_line

_KEY = "spatial_health_answer"


def left_over(context: Context) -> Answer | None:
    """The answer that an earlier try received but did not finish recording."""
    store = compat.store_across_tries(context)
    kept = store.get(_KEY) if store and context["ti"].try_number > 1 else None
    return Answer.model_validate(kept) if kept else None


@contextmanager
def until_done(context: Context, answer: Answer | None) -> Iterator[None]:
    """Store the answer while the block runs: a retry loses both the XComs and the response."""
    if not (answer and answer.option in (APPROVE, REJECT)):
        yield
    elif store := compat.store_across_tries(context):
        store.set(_KEY, answer.model_dump(mode="json"))
        yield
        store.delete(_KEY)
    else:
        try:
            yield
        except Exception as error:  # a retry would silently lose the answer
            raise AirflowFailException(
                f"{answer.by} answered {answer.option}, which may not be in the ledger: "
                f"{first_line(error)}. Decide on run {answer.run_id} again, and clear this task"
            ) from error

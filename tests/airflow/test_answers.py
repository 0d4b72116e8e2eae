"""What each answer to a review does, on a real ledger."""

from datetime import UTC, datetime, timedelta

import pytest

from spatial_health.airflow.review import Answer, act_on
from spatial_health.ledger.database import Ledger
from tests.support.geometries import BOWTIE, parcels

GOOD = parcels(5)
BAD, OTHERWISE_BAD = [BOWTIE, *GOOD], [None, *GOOD]


@pytest.fixture
def answer(gate):
    """Batch b waits as run 1. Gives the step that follows an answer, when the file has `rows`."""
    gate.check(BAD, "b")

    def give(option, rows=BAD, waiting_on=1, seconds_ago=0, recorded_at=None, **form):
        event = {
            "chosen_options": [option],
            "params_input": form,
            "responded_by_user": {"id": "7", "name": "ada"},
            "responded_at": datetime.now(UTC) - timedelta(seconds=seconds_ago),
        }
        recorded_at = recorded_at or gate.show("--run", waiting_on)["recorded_at"]
        given = Answer.of(event if option else {"error": "timed out"}, waiting_on, recorded_at)
        return act_on(given, Ledger.at(gate.url), lambda: gate.check(rows, "b"), lambda r: r.report)

    return give


def kinds(gate):
    return [each["kind"] for each in gate.history()["decisions"]][::-1]


@pytest.mark.parametrize("option", ["Approve", "Reject"])
def test_a_form_that_names_the_earlier_run_decides_nothing(gate, answer, option):
    step = answer("Approve", OTHERWISE_BAD, run=1)
    assert (step.asks, step.report.run_id, "released nothing" in step.remark) == (True, 2, True)
    step = answer(option, OTHERWISE_BAD, waiting_on=2, run=1, reason="as shown")
    assert (step.asks, kinds(gate), "waits on run 2" in step.remark) == (True, [], True)
    step = answer(option, OTHERWISE_BAD, waiting_on=2, run=2, reason="as shown")
    assert (step.asks, len(kinds(gate))) == (False, 1)
    assert gate.check(BAD, "later").release_command


@pytest.mark.parametrize("option", ["Approve", "Reject"])
@pytest.mark.parametrize("reason", [None, "", "  "])
def test_an_empty_reason_decides_nothing_and_the_task_says_so(gate, answer, option, reason):
    step = answer(option, reason=reason)
    assert (step.asks, kinds(gate), "it had no reason" in step.remark) == (True, [], True)
    assert answer("Check again", GOOD, reason=reason).report.verdict == "pass"


@pytest.mark.parametrize("rejected", ["b", "another"])
def test_an_approval_releases_rejected_data_only_if_it_names_that_rejection(gate, answer, rejected):
    gate.check(BAD, rejected)
    gate.reject(rejected)
    for form in ({}, {"reason": "a slip"}, {"reason": "a slip", "overrules": 7}):
        step = answer("Approve", **form)
        assert (step.asks, kinds(gate)) == (True, ["rejected"])
        assert f"rejected in batch {rejected} by" in step.remark


def test_an_approval_that_names_a_rejection_undoes_it(gate, answer):
    gate.reject("b")
    step = answer("Approve", reason="a slip", overrules=1)
    assert (step.report.verdict, kinds(gate)) == ("pass", ["rejected", "released"])
    assert "Before that, run 1 was rejected" in step.remark


@pytest.mark.parametrize(
    ("option", "later", "verdict"), [("Approve", "reject", "skip"), ("Reject", "release", "pass")]
)
def test_an_answer_that_arrives_late_does_not_undo_a_later_decision(
    gate, answer, option, later, verdict
):
    getattr(gate, later)("b")
    step = answer(option, seconds_ago=60, reason="so it seemed", overrules=1)
    assert (step.report.verdict, step.asks, len(kinds(gate))) == (verdict, False, 1)


def test_a_rejection_covers_what_was_shown_and_stops_the_run_whatever_came_since(gate, answer):
    gate.check(GOOD, "b")
    for _ in range(2):  # as when a try ends before it can forget the answer
        step = answer("Reject", GOOD, reason="a test export")
        assert (step.report.verdict, step.asks, kinds(gate)) == ("skip", False, ["rejected"])
    assert [gate.check(rows, "b").verdict for rows in (GOOD, BAD)] == ["pass", "skip"]


def test_another_run_of_the_same_number_is_not_decided_on(gate, answer):
    step = answer("Approve", recorded_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert (step.asks, kinds(gate)) == (True, [])


def test_without_an_answer_only_a_released_batch_goes_on(gate, answer):
    step = answer(None)
    assert (step.report.verdict, step.asks) == ("skip", False)
    gate.release("b")
    assert answer(None).report.verdict == "pass"

"""Rejected data stays held, and each decision is about its own batch."""

from getpass import getuser
from pathlib import Path

import pytest

from spatial_health import check, checks
from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points

HERE, FAR = parcels(20), parcels(20, x=600_000)
BAD = [BOWTIE, *HERE]
WARN = {"on_breach": dict.fromkeys(checks.BUILT_IN, "warn")}


def test_a_rejected_batch_leaves_the_quarantine_and_its_gauge(gate):
    gate.check(BAD, "b", textfile="m.prom")
    assert 'quarantined_batches{dataset="parcels"} 1' in Path("m.prom").read_text()
    assert gate.reject("b", "--by", "the surveyor").code == 0
    for batch_id in ("b", "again"):
        report = gate.check(BAD, batch_id, textfile="m.prom")
        assert (report.verdict, report.rejection.by, report.release_command) == (
            "skip",
            "the surveyor",
            None,
        )
        assert 'quarantined_batches{dataset="parcels"} 0' in Path("m.prom").read_text()
    assert gate.listed("quarantine") == []
    assert (
        f"rejected by the surveyor (login {getuser()}): a wrong export" in gate.cli("history").out
    )


@pytest.mark.parametrize("batch_id", ["b", "another"])
def test_it_passes_under_no_options_not_even_those_that_held_it(gate, batch_id):
    reference = files.write_csv(Path("reference.csv"), HERE)
    gate.check(FAR, "b", reference=reference)
    gate.reject("b")
    files.write_csv(reference, FAR)
    for options in (
        {"reference": reference},
        {},
        WARN,
        {"record": False},
        {"reference": reference},
    ):
        report = gate.check(FAR, batch_id, **options)
        assert (report.verdict, report.why.count("extent: rejected for this earlier")) == (
            "skip",
            1,
        )
        assert "held earlier" not in report.why


def states(gate):
    return [(run["batch_id"], run["state"]) for run in gate.history()["runs"]][::-1]


@pytest.mark.parametrize("order", [1, -1], ids=["released first", "rejected first"])
def test_a_decision_is_about_its_own_batch(gate, order):
    for batch_id in ("a", "b", "waiting"):
        gate.check(BAD, batch_id)
    for decide, batch_id in [(gate.release, "a"), (gate.reject, "b")][::order]:
        assert decide(batch_id).code == 0
    assert states(gate) == [("a", "released"), ("b", "rejected"), ("waiting", "quarantined")]

    a, b, new, waiting = (gate.check(BAD, name, **WARN) for name in ("a", "b", "new", "waiting"))
    assert [report.verdict for report in (a, b, new, waiting)] == ["pass", "skip", "skip", "skip"]
    assert (new.rejection, waiting.rejection) == (b.rejection, None)
    assert "rejected the same data as batch b: a wrong export" in waiting.warnings[-1]
    assert gate.listed("quarantine") == [("waiting", "skip")]


@pytest.mark.parametrize("options", [{"load": "incremental"}, {}])
def test_rejecting_the_second_copy_of_a_feed_leaves_the_first(gate, options):
    gate.check(HERE, "first", **options)
    assert "were in batch first" in gate.check(HERE, "copy", load="incremental").why
    gate.reject("copy")
    assert gate.check(HERE, "first", **options).verdict == "pass"
    assert gate.baseline("incremental")["features"] == 20
    assert gate.check(HERE, "third", **WARN).rejection.reason == "a wrong export"


def test_a_rerun_of_the_first_copy_does_not_end_the_hold_on_the_second(gate):
    verdicts = [gate.check(HERE, name, load="incremental").verdict for name in ("a", "b", "a")]
    assert verdicts == ["pass", "skip", "pass"]
    assert gate.check(HERE, "b", load="incremental", **WARN).verdict == "skip"


def test_a_rejection_is_undone_by_a_release(gate):
    gate.check(BAD, "b")
    gate.reject("b", "--by", "a slip")
    assert f"It had been rejected by a slip (login {getuser()}): a wrong" in gate.release("b").out
    assert [gate.check(BAD, batch_id).verdict for batch_id in ("b", "new")] == ["pass", "pass"]
    listed = [(each["kind"], each["undone"]) for each in gate.history()["decisions"]]
    assert listed == [("released", False), ("rejected", True)]
    assert "rejected by a slip" in gate.cli("history").out.partition("Decisions")[2]


def test_a_release_is_undone_by_a_rejection_even_after_the_batch_has_passed(gate):
    gate.check(HERE, "good", load="snapshot")
    gate.check(FAR, "b", load="snapshot")
    for _ in range(2):
        assert gate.release("b").code == 0
        assert gate.check(FAR, "b", load="snapshot").verdict == "pass"
        assert "It has passed already" in gate.reject("b").out
        assert {state for name, state in states(gate) if name == "b"} == {"rejected"}
        assert gate.baseline("snapshot")["compared_with"] == "the baseline (batch good)"
    for batch_id in ("b", "new"):
        report = gate.check(FAR, batch_id, **WARN)
        assert (report.verdict, report.release) == ("skip", None)


def test_a_release_can_be_undone_after_the_batch_was_corrected(gate):
    faulty = gate.check(BAD, "b")
    gate.release("b")
    gate.check(HERE, "b")
    assert gate.reject("b", "--run", faulty.run_id).code == 0
    assert states(gate) == [("b", "rejected"), ("b", "passed")]
    assert gate.check(BAD, "new").verdict == "skip"


def test_a_command_that_is_run_twice_undoes_nothing(gate):
    for name in ("1.csv", "2.csv"):
        gate.check([BOWTIE], "survey", name, [name])
    gate.reject("survey", "--item", "1.csv")
    first, second = gate.release("survey"), gate.release("survey")
    assert (first.code, second.code, "was rejected, add --run 1" in second.err) == (0, 2, True)
    assert states(gate) == [("survey", "rejected"), ("survey", "released")]


def test_corrected_data_is_judged_afresh_and_the_rejected_stays_held(gate):
    gate.check(BAD, "b")
    gate.reject("b")
    assert gate.check([BOWTIE, *FAR], "b").rejection is None
    assert gate.listed("quarantine") == [("b", "skip")]
    assert [gate.check(rows, "b", **WARN).verdict for rows in (HERE, BAD)] == ["pass", "skip"]


def test_a_correction_may_be_in_the_attributes_alone(gate):
    def verdict(ids, **options):
        unique = {"id_column": "id", "thresholds": {"max_repeated_ids_ratio": 0}}
        return gate.check(HERE, "b", ids=ids, **unique, **options).verdict

    assert verdict([1] * 20) == "skip"
    gate.reject("b")
    assert [verdict(range(20)), verdict([1] * 20, **WARN)] == ["pass", "skip"]


def test_options_that_change_how_a_table_is_read_do_not_hide_it(gate, db):
    def judged(**options):
        return db.check(table="t", batch_id="b1", ledger=gate.url, **options)

    db.load("t", HERE)
    db.load("reference", FAR)
    db.execute("ALTER TABLE t ADD zone text")
    judged(reference_table="reference")
    gate.reject("b1")
    report = judged(id_column="id")
    assert (report.verdict, report.rejection.reason) == ("skip", "a wrong export")
    assert "check it once with id_column" in report.check("extent").next_step

    db.execute("UPDATE t SET zone = 'R1'")
    assert judged(reference_table="reference").rejection is None
    assert judged(id_column="id").rejection is None


def test_nor_does_assuming_another_crs(gate):
    Path("a.csv").write_text('id,wkt\n1,"' + BOWTIE.partition(";")[2] + '"\n')
    options = {"ledger": gate.url, "batch_id": "b"}
    check("a.csv", assume_srid=25832, **options)
    gate.reject("b")
    assert check("a.csv", assume_srid=25833, **options, **WARN).verdict == "skip"


def test_one_item_can_be_rejected_and_other_datasets_are_left_alone(gate):
    for name in ("1.csv", "11.csv"):
        gate.check([BOWTIE], "survey", name, [name])
    assert gate.reject("survey", "--item", "1.csv").out.count("Rejected") == 1
    assert len(gate.listed("quarantine")) == 1
    assert (
        gate.check([BOWTIE], "survey", "1.csv", ["1.csv"], dataset="roads", **WARN).verdict
        == "pass"
    )


@pytest.mark.parametrize(("decide", "allowed"), [("reject", True), ("release", False)])
def test_a_decision_on_an_empty_batch_covers_no_other(gate, decide, allowed):
    held = {"on_breach": {"volume": "skip"}}
    gate.check([], "b", **held)
    assert getattr(gate, decide)("b").code == 0
    options = {"thresholds": {"min_features": 0}} if allowed else held
    verdicts = [gate.check([], batch_id, **options).verdict for batch_id in ("next", "b")]
    assert verdicts == (["pass", "skip"] if allowed else ["skip", "pass"])


def test_what_cannot_be_rejected_says_why(gate):
    gate.check(HERE, "good")
    gate.check(HERE + points((4, 45)), "mixed")
    gate.check(BAD, "rejected")
    gate.reject("rejected")
    for batch_id, why in (
        ("mixed", "must be fixed"),
        ("rejected", "already rejected"),
        ("x", "no batch 'x'; the latest batches: rejected, mixed, good"),
    ):
        outcome = gate.reject(batch_id)
        assert (outcome.code, why in outcome.err) == (2, True)


def test_a_quarantine_of_format_1_can_be_rejected(gate, db):
    gate.load_format(1)
    assert gate.reject("moved").code == 0
    db.load("t", FAR, batch="new")
    assert db.check(table="t", batch_id="new", ledger=gate.url, dataset="parcels").rejection

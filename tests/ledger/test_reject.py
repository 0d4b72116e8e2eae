"""Rejected data never passes."""

from pathlib import Path

import pytest

from spatial_health import check, checks
from tests.support import files
from tests.support.geometries import BOWTIE, parcels, points

HERE, FAR = parcels(20), parcels(20, x=600_000)
BAD = [BOWTIE, *HERE]
WARN = {"on_breach": {check.name: "warn" for check in checks.BUILT_IN}}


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
    assert "rejected by the surveyor: a wrong export" in gate.cli("history").out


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
    refused = gate.release(batch_id)
    assert (refused.code, "already rejected" in refused.err) == (2, True)


def test_it_cannot_be_released_as_another_batch_nor_pass_by_an_earlier_release(gate):
    for batch_id in ("released", "waiting", "rejected"):
        gate.check(BAD, batch_id)
    gate.release("released")
    gate.reject("rejected")
    assert (gate.release("waiting").code, gate.listed("quarantine")) == (2, [])
    assert gate.check(BAD, "released").verdict == "skip"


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
    gate.check(BAD, "released")
    gate.release("released")
    for batch_id, why in (
        ("good", "passed"),
        ("mixed", "must be fixed"),
        ("released", "already released"),
        ("x", "no batch 'x'; the latest batches: released, mixed, good"),
    ):
        outcome = gate.reject(batch_id)
        assert (outcome.code, why in outcome.err) == (2, True)


def test_a_quarantine_of_format_1_can_be_rejected(gate, db):
    gate.load_format(1)
    assert gate.reject("moved").code == 0
    db.load("t", FAR, batch="new")
    assert db.check(table="t", batch_id="new", ledger=gate.url, dataset="parcels").rejection

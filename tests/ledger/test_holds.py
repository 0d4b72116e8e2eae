"""Held data stays held, and a release covers exactly what was judged."""

from pathlib import Path

import pytest

from spatial_health import check
from tests.support import files
from tests.support.geometries import BOWTIE, parcels
from tests.support.rasters import HILLS, write_raster

HERE, FAR = parcels(20), parcels(20, x=600_000)
WARN = dict.fromkeys(("extent", "change"), "warn")


@pytest.mark.parametrize("batch_id", ["bad", "another"])
@pytest.mark.parametrize(
    "looser",
    [
        {"thresholds": {"max_drift_meters": 1e6, "max_stray_ratio": 1}},
        {"load": "incremental", "thresholds": {"max_stray_ratio": 1}},
        {"load": "snapshot", "on_breach": WARN},
        {"load": "snapshot", "reference": "far.csv"},
    ],
    ids=["wider limits", "as an increment", "only a warning", "another reference"],
)
def test_looser_options_do_not_clear_a_quarantine(gate, looser, batch_id):
    files.write_csv(Path("far.csv"), FAR)
    gate.check(HERE, "good", load="snapshot")
    gate.check(FAR, "bad", load="snapshot")
    for _ in range(2):
        report = gate.check(FAR, batch_id, **looser)
        assert (report.verdict, report.why.count("held earlier")) == ("skip", 1)
    assert "They differ in" in report.check("extent").next_step
    assert ("bad", "skip") in gate.listed("quarantine")
    assert gate.baseline("snapshot")["compared_with"] == "the baseline (batch good)"

    gate.release(batch_id)
    assert gate.check(FAR, batch_id, **looser).verdict == "pass"


def test_data_that_passes_under_the_options_that_held_it_goes_on(gate):
    reference = files.write_csv(Path("reference.csv"), HERE)
    assert gate.check(FAR, "b", reference=reference).verdict == "skip"
    assert gate.check(FAR, "b").verdict == "skip"
    files.write_csv(reference, FAR)
    assert gate.check(FAR, "b", reference=reference, report="r.html").verdict == "pass"
    assert gate.listed("quarantine") == []


def test_a_failure_in_between_does_not_wipe_the_hold(gate):
    rows = [BOWTIE, *HERE]
    verdicts = [
        gate.check(rows, "b", **options).verdict
        for options in (
            {},
            {"on_breach": {"validity": "fail"}},
            {"on_breach": {"validity": "warn"}},
        )
    ]
    assert verdicts == ["skip", "fail", "skip"]


def test_a_wrong_srid_can_be_put_right_but_not_left_out(gate):
    assert [gate.check(HERE, "a", srid=srid).verdict for srid in (4326, 25832)] == ["fail", "pass"]
    assert [gate.check(FAR, "b", srid=srid).verdict for srid in (4326, None)] == ["fail", "skip"]


def test_a_release_does_not_cover_other_attributes(gate):
    rows = [BOWTIE, *HERE[:2]]
    gate.check(rows, "b", ids="abc")
    gate.release("b")
    assert [gate.check(rows, "b", ids=ids).verdict for ids in ("abd", "acb", "abc")] == [
        "skip",
        "skip",
        "pass",
    ]


def test_in_a_table_it_covers_the_attributes_but_not_what_the_database_fills_in(gate, db):
    def loaded(batch_id, zone):
        db.load("t", [BOWTIE, *HERE], batch=batch_id)
        db.execute(
            "ALTER TABLE t ADD IF NOT EXISTS zone text, ADD IF NOT EXISTS at timestamptz DEFAULT now()"
        )
        db.execute("UPDATE t SET zone = %s WHERE ingestion_batch_id = %s", [zone, batch_id])
        return db.check(table="t", batch_id=batch_id, ledger=gate.url).verdict

    loaded("1", "a")
    gate.release("1")
    assert (loaded("2", "b"), loaded("3", "a")) == ("skip", "pass")


def test_a_released_tile_does_not_pass_somewhere_else(gate):
    def verdict(x):
        return check(
            write_raster("a.tif", HILLS, x),
            reference="reference.tif",
            ledger=gate.url,
            batch_id="b",
        ).verdict

    write_raster("reference.tif")
    assert verdict(500_020) == "skip"
    gate.release("b")
    assert (verdict(500_020), verdict(700_000)) == ("pass", "skip")


def test_a_breach_that_came_after_a_release_stays_held_on_a_retry(gate):
    gate.check([BOWTIE, *HERE], "b")
    gate.release("b")
    reference = files.write_csv(Path("reference.csv"), FAR)
    for _ in range(2):
        assert gate.check([BOWTIE, *HERE], "b", reference=reference).verdict == "skip"
        assert gate.listed("quarantine") == [("b", "skip")]


def test_other_attributes_that_pass_do_not_end_the_hold(gate):
    def verdict(ids, **options):
        unique = {"id_column": "id", "thresholds": {"max_repeated_ids_ratio": 0}}
        return gate.check(HERE, "b", ids=ids, **unique, **options).verdict

    assert [verdict([1] * 20), verdict(range(20))] == ["skip", "pass"]
    assert verdict([1] * 20, on_breach={"duplicates": "warn"}) == "skip"


def rule(name, sql):
    return {"rules": [{"name": name, "sql": sql}]}


@pytest.mark.parametrize(
    ("released", "added"),
    [
        (rule("low", "id < 20"), rule("high", "id > 1")),
        (rule("low", "id < 20"), rule("low", "id < 5")),
        ({"expect": {"between": {"id": [1, 19]}}}, {"expect": {"geometry_types": ["Point"]}}),
        ({"expect": {"columns": ["owner"]}}, {"expect": {"columns": ["owner", "zone"]}}),
    ],
    ids=["another rule", "a stricter rule", "another expectation", "a further column"],
)
def test_a_release_covers_only_what_the_check_had_found(gate, released, added):
    def verdict(options):
        return gate.check(HERE, "b", ids=range(1, 21), **options).verdict

    assert verdict(released) == "skip"
    gate.release("b")
    assert [verdict(added), verdict(added)] == ["skip", "skip"]
    assert gate.listed("quarantine") == [("b", "skip")]
    gate.release("b")
    assert verdict(added) == "pass"


@pytest.mark.parametrize("again", [{}, {"report": "r.html"}, {"offenders": "o.gpkg"}])
def test_a_release_holds_whether_or_not_the_rows_are_read_again(gate, again):
    options = {"reference": files.write_csv(Path("reference.csv"), HERE)}
    held = gate.check(FAR, "b", diagnose=False, **options)
    assert gate.check(FAR, "b", diagnose=False, **options).run_id == held.run_id
    gate.release("b")
    assert gate.check(FAR, "b", **options, **again).verdict == "pass"

"""The gate under a real scheduler. The DAGs are in `airflow_dags/gate_shapes.py`."""

import json

import pytest
from psycopg.conninfo import make_conninfo

from tests.airflow.conftest import GATE, ROWS
from tests.support import clouds, files
from tests.support.geometries import BOWTIE, SLIGHT_BOWTIE, parcels
from tests.support.receivers import TOKEN
from tests.support.servers import free_port, wait_for

pytestmark = pytest.mark.slow


def test_a_quarantined_batch_is_held_under_every_trigger_rule(start, marks):
    run = start("every_rule", "skip").wait()
    assert marks() == {"other", "notify", "cleanup", f"{GATE}.on_skipped"}
    assert {name for name, state in run.states.items() if state != "skipped"} == {
        "other",
        "notify",
        "cleanup",
    }
    assert (run.state, run.asset_events, run.tasks[GATE]["pool"]) == ("success", 0, "gates")

    report = run.xcom(GATE, "report")
    assert (report["verdict"], report["features"]) == ("skip", 1)
    assert len(json.dumps(report)) < 2000
    assert "self-intersection (1)" in run.log(GATE)
    assert f"/runs/{run.run_id}/tasks/{GATE}" in run.link(GATE)  # with no HTML report, the log
    assert "Held by spatial_health_gate.check: validity" in run.log("all_done")


def test_a_failed_batch_is_held_under_every_trigger_rule_and_not_retried(start, marks):
    run = start("every_rule", "fail").wait()
    assert marks() == {"other", "notify", "cleanup"}
    assert (run.states[GATE], run.tasks[GATE]["try_number"], run.tasks[GATE]["max_tries"]) == (
        "failed",
        1,
        2,
    )
    assert (run.state, run.states["all_success"], run.asset_events) == (
        "failed",
        "upstream_failed",
        0,
    )
    assert run.xcom(GATE, "verdict") == "fail"


def test_a_good_batch_is_held_by_no_guard(start, marks):
    run = start("every_rule", "pass").wait()
    not_on_success = {"all_failed", "one_failed", "all_skipped"}
    assert {name for name, state in run.states.items() if state != "success"} == not_on_success
    assert {"hooked.own_hook", "mapped[0]", "grandchild"} <= marks()
    assert run.asset_events == 1


def test_a_task_that_starts_in_the_triggerer_is_held(start):
    assert start("from_trigger", "skip").wait().states["wait"] == "skipped"


def test_neither_clearing_nor_marking_the_gate_a_success_lets_a_batch_through(start, marks):
    run = start("chain", "skip").wait()
    run.clear("grandchild")
    run.mark(GATE, "success")
    run.clear("child")
    assert marks() == {"ingest"}


def test_an_earlier_pass_does_not_cover_a_gate_that_has_not_run_again(start, marks, tmp_path):
    run = start("chain", "pass").wait()
    (tmp_path / "marks/grandchild").unlink()
    run.mark(GATE, "skipped")
    assert run.clear("grandchild").states["grandchild"] == "skipped"
    assert "grandchild" not in marks()


@pytest.mark.parametrize(("verdict", "joined"), [("pass", {"join"}), ("skip", set())])
def test_a_gate_on_a_branch_that_was_not_taken_holds_nothing(start, marks, verdict, joined):
    start("branches", verdict).wait()
    assert marks() == joined


@pytest.mark.parametrize(
    ("dag", "ran"),
    [
        ("optional_parent", {"load"}),
        ("optional_parent_on_a_branch", {"load"}),
        ("empty_rule", set()),
    ],
)
def test_a_gate_that_could_not_judge_in_full_holds_what_follows(start, marks, dag, ran):
    start(dag, "pass").wait()
    assert marks() == ran


@pytest.mark.parametrize("verdicts", [("pass", "skip", "pass"), ("skip",), ("pass",)], ids="-".join)
def test_one_bad_tile_is_held_while_the_rest_go_on(start, marks, tmp_path, cli, verdicts):
    paths = [str(files.write_csv(tmp_path / f"{i}.csv", ROWS[v])) for i, v in enumerate(verdicts)]
    good = [i for i, verdict in enumerate(verdicts) if verdict == "pass"]
    run = start("tiles", paths=paths, ledger=tmp_path / "ledger.db").wait()

    everything = {"needs_all"} if len(good) == len(paths) else set()
    assert marks() == {"collect", *everything, *(f"tile.process[{i}]" for i in good)}
    passed = [paths[i] for i in good]
    assert run.xcom("collect") == {"passed": passed, "held": [p for p in paths if p not in passed]}
    assert run.tasks[f"tile.{GATE}[0]"]["rendered_map_index"] == "0.csv"
    recorded = cli("history", "--ledger", "ledger.db", "--format", "json").json["runs"]
    assert [(item["dataset"], item["batch_id"]) for item in recorded] == [
        ("tiles.tile", run.run_id)
    ] * len(paths)


@pytest.mark.parametrize(
    ("items", "joined"),
    [
        (["left/pass", "right/pass"], [0, 1]),
        (["left/pass", "left/pass"], [0, 1]),
        (["left/pass", "right/skip"], [0]),
        (["partly/pass", "right/pass"], [1]),
    ],
)
def test_each_item_of_a_mapped_group_takes_its_own_branch(start, marks, tmp_path, items, joined):
    paths = [tmp_path / f"{item}{n}.csv" for n, item in enumerate(items)]
    for path, item in zip(paths, items, strict=True):
        path.parent.mkdir(exist_ok=True)
        files.write_csv(path, ROWS[item.partition("/")[2]])
    start("mapped_branches", paths=paths).wait()
    everything = {"needs_all"} if len(joined) == len(items) else set()
    assert marks() == {*everything, *(f"either_side.join[{n}]" for n in joined)}


def test_a_database_outage_is_retried(airflow, start, marks, db):
    db.load("t", parcels(3))
    airflow.connect(db.name, make_conninfo(db.dsn, port=free_port(), password="hunter2"))
    run = start("table", conn_id=db.name, batch_id="b1")
    wait_for(lambda: "cannot connect" in run.log(GATE), 60)
    airflow.connect(db.name, db.dsn, cursor="dictcursor")
    assert (run.wait().state, run.tasks[GATE]["try_number"], marks()) == ("success", 2, {"publish"})
    assert "hunter2" not in run.log(GATE)


@pytest.mark.parametrize("batch_id", [None, ""])
def test_a_batch_id_that_renders_empty_is_an_error(airflow, start, db, batch_id):
    db.load("t", parcels(3))
    run = start("table", conn_id=airflow.connect(db.name, db.dsn), batch_id=batch_id).wait()
    assert (run.states[GATE], run.tasks[GATE]["try_number"]) == ("failed", 1)
    assert "empty" in run.xcom(GATE, "report")["why"]


@pytest.mark.parametrize("dag_id", ["table", "table_with_timeout"])
def test_a_killed_or_timed_out_task_cancels_its_query(airflow, start, db, dag_id):
    db.load("stored", parcels(1))
    db.execute("CREATE VIEW t AS SELECT stored.* FROM stored, pg_sleep(300)")
    run = start(dag_id, conn_id=airflow.connect(db.name, db.dsn), batch_id="b1")
    wait_for(lambda: any("Profiles a batch" in query for *_, query in db.other_sessions()), 60)
    if dag_id == "table":
        run.mark(GATE, "failed")
    assert run.wait(60).states["publish"] == "upstream_failed"
    db.settle()


@pytest.mark.parametrize(("bad", "state"), [(SLIGHT_BOWTIE, "success"), (BOWTIE, "skipped")])
def test_the_gate_can_repair_check_again_and_write_its_report(
    airflow, start, db, tmp_path, bad, state
):
    db.load("t", [*parcels(3), bad])
    run = start("repairing", conn_id=airflow.connect(db.name, db.dsn)).wait()
    assert run.states["publish"] == state
    assert ("repair --undo" in run.log(GATE)) == (state == "success")
    assert ("<title>PASS" in (tmp_path / "marks/reports/batch.html").read_text()) == (
        state == "success"
    )


def test_rejected_data_is_not_repaired_and_let_through(airflow, start, db, cli):
    db.load("t", [*parcels(3), SLIGHT_BOWTIE])
    db.check(table="t", ledger=db.dsn)
    assert cli("reject", "--ledger", db.dsn, "--batch-id", "t", "--reason", "a draft").code == 0
    run = start("repairing", conn_id=airflow.connect(db.name, db.dsn)).wait()
    assert (run.states["publish"], db.value("SELECT bool_and(ST_IsValid(geom)) FROM t")) == (
        "skipped",
        False,
    )


def test_a_dataset_from_the_config_with_its_files_and_report_on_s3(airflow, start, tmp_path, cli):
    files.write(tmp_path / "upload/new/a.shp", [*parcels(9), BOWTIE])
    files.write(tmp_path / "upload/old/2026/a.gpkg", parcels(10))
    settings = 'path = "s3://data/new/a.shp"\nreference = "s3://data/old/*/*.gpkg"\nthresholds.max_invalid_ratio = 0.1'
    (tmp_path / "gate.toml").write_text(
        f"[datasets.parcels]\n{settings}\nthresholds.max_drift_meters = 50\non_breach.extent = 'warn'"
    )
    airflow.call(
        "POST",
        "connections",
        connection_id="embedded_ledger",
        conn_type="sqlite",
        host=str(tmp_path / "runs.db"),
    )
    with clouds.s3(tmp_path) as s3:
        for file in (tmp_path / "upload").rglob("*.*"):
            s3.upload_file(file, "data", str(file.relative_to(tmp_path / "upload")))
        run = start("configured", config=tmp_path / "gate.toml").wait()
        assert run.states["publish"] == "success"
        assert run.link(GATE).endswith(f"/s3/object/data?prefix=reports/{run.run_id}.html")
        assert (
            b"<title>PASS"
            in s3.get_object(Bucket="data", Key=f"reports/{run.run_id}.html")["Body"].read()
        )
    (recorded,) = cli("history", "--ledger", "runs.db", "--format", "json").json["runs"]
    assert (recorded["source"], recorded["reference"]) == (
        "s3://data/new/a.shp",
        "s3://data/old/*/*.gpkg",
    )
    assert recorded["metrics"]["gis.etl.feature_count_ratio"] == 1


def test_a_hold_is_told_once_and_the_url_is_shown_nowhere(start, webhook, tmp_path):
    run = start("notifying", "skip", ledger=tmp_path / "ledger.db", notify=webhook.url).wait()
    run.clear(GATE)
    assert webhook.news() == ["notifying: a batch is quarantined"]
    assert TOKEN not in f"{run.log(GATE)}{run.xcom(GATE, 'report')}{run.tasks[GATE]}"

"""`review=True`, under a real scheduler."""

import httpx
import pytest
from psycopg.conninfo import make_conninfo

from tests.airflow.conftest import GATE, ROWS, decisions
from tests.support import files
from tests.support.airflow import GUEST, USER
from tests.support.geometries import BOWTIE, parcels
from tests.support.servers import free_port, wait_for

pytestmark = pytest.mark.slow


def test_it_waits_without_a_worker_and_an_approval_releases_no_data_that_has_changed(
    airflow, review, ledger, marks, tmp_path
):
    run = review("skip")
    request = run.request(GATE)
    # Airflow never updates this text, so it names no finding.
    assert request["subject"] == "Review a batch of reviewed"
    assert ("/review?" in request["body"], "validity" in request["body"]) == (True, False)
    assert request["options"] == ["Approve", "Reject", "Check again"]
    assert (airflow.call("GET", "pools/gates")["occupied_slots"], marks()) == (0, set())

    files.write_csv(tmp_path / "batch.csv", ROWS["pass"])
    run.answer(GATE, "Approve", reason="mended").wait()
    assert (run.states[GATE], run.tasks[GATE]["try_number"]) == ("success", 1)
    assert (marks(), run.asset_events, run.xcom(GATE, "verdict")) == ({"publish"}, 1, "pass")
    assert decisions(ledger) == []
    assert ledger.check(ROWS["skip"], dataset="reviewed").verdict == "skip"


def test_a_rejection_outlives_an_outage_and_undoes_a_release(
    airflow, review, ledger, marks, db, tmp_path
):
    run = review("skip", "reviewed_with_own_site")
    assert f"(http://127.0.0.1/{run.run_id}.html)" in run.request(GATE)["body"]
    assert ledger.release(run.run_id, "--by", "ada").code == 0
    airflow.connect(db.name, make_conninfo(db.dsn, host="127.0.0.1", port=free_port()))
    run.answer(GATE, "Reject", reason="a test export")
    wait_for(lambda: run.states[GATE] == "up_for_retry", pause=0.2)
    airflow.connect(db.name, db.dsn)

    run.wait()
    assert (run.state, run.states[GATE], run.asset_events) == ("success", "skipped", 0)
    assert decisions(ledger) == [
        ("rejected", USER, "a test export"),
        ("released", "ada", "an annexation"),
    ]
    page = (tmp_path / f"reports/{run.run_id}.html").read_text()
    assert ("was rejected" in page, "is quarantined" in page) == (True, False)
    assert run.link(GATE) == f"http://127.0.0.1/{run.run_id}.html"

    # Nobody is asked again, and Airflow still shows the answer.
    assert (run.clear(GATE).states[GATE], marks()) == ("skipped", set())
    answered = airflow.call("GET", f"{run.url}/taskInstances/{GATE}/-1/hitlDetails")
    assert (answered["chosen_options"], len(decisions(ledger))) == (["Reject"], 2)


def test_a_timeout_skips_and_the_report_is_served_to_those_who_may_read_the_dag(
    airflow, review, ledger, marks
):
    run = review("skip", "reviewed_in_haste").wait()
    assert (run.states[GATE], run.tasks[GATE]["try_number"], marks()) == ("skipped", 1, set())
    assert ledger.listed("quarantine") == [(run.run_id, "skip")]
    assert "Nobody answered" in run.log(GATE)

    link = run.link(GATE)
    assert "is quarantined" in airflow.client.get(link).text
    state = airflow.client.get(link.replace("/report?", "/state?")).json()
    assert (state["waits"], "the request has expired" in state["remark"]) == (False, True)
    ledger.reject(run.run_id)
    assert "was rejected" in airflow.client.get(link).text
    assert airflow.client.get(link.replace(run.run_id, "another")).status_code == 404

    with httpx.Client(base_url=airflow.client.base_url, trust_env=False) as client:
        pages = link, *(link.replace("/report?", f"/{page}?") for page in ("review", "state"))
        assert [client.get(page).status_code for page in pages] == [401] * 3
        in_a_browser = client.get(link, headers={"Accept": "text/html"})
        assert "/auth/login?next=" in in_a_browser.headers["Location"]
        token = client.post("/auth/token", json=airflow.login | {"username": GUEST}).json()
        client.headers["Authorization"] = f"Bearer {token['access_token']}"
        assert [client.get(page).status_code for page in pages] == [403] * 3

    # Another run of the same number is not this task's.
    ledger.execute("UPDATE runs SET recorded_at = recorded_at + 1")
    refused = airflow.client.get(link)
    assert (refused.status_code, "Run 1 is held for validity" in refused.text) == (503, True)


@pytest.mark.parametrize(("verdict", "state"), [("pass", "success"), ("fail", "failed")])
def test_only_a_quarantine_is_reviewed(review, verdict, state):
    assert review(verdict).wait().states[GATE] == state


def test_a_cleared_task_asks_about_its_new_fault_and_checks_again(
    airflow, review, ledger, marks, tmp_path
):
    run = review("skip")
    run.request(GATE)
    files.write_csv(tmp_path / "batch.csv", [None, *parcels(2)])
    run.clear(GATE, wait=False).request(GATE)
    assert "missing" in airflow.client.get(run.link(GATE).replace("/review?", "/report?")).text
    assert run.xcom(GATE, "report")["run_id"] == 2

    files.write_csv(tmp_path / "batch.csv", ROWS["pass"])
    assert (run.answer(GATE, "Check again").wait().states[GATE], marks()) == (
        "success",
        {"publish"},
    )
    assert decisions(ledger) == []


def test_a_later_rejection_reaches_a_task_that_is_cleared_alone(review, ledger, marks, tmp_path):
    run = review("skip").answer(GATE, "Approve", reason="it seemed right").wait()
    assert marks() == {"publish"}
    (tmp_path / "marks/publish").unlink()
    assert ledger.reject(run.run_id).code == 0
    states = run.clear("publish").states
    assert (states[GATE], states["publish"], marks()) == ("success", "skipped", set())
    assert "a wrong export" in run.log("publish")


def test_without_a_ledger_even_a_good_batch_shows_the_mistake(start):
    run = start("reviewed_without_ledger", "pass").wait()
    assert (run.states[GATE], run.tasks[GATE]["try_number"]) == ("failed", 1)
    assert "review needs a ledger" in run.xcom(GATE, "report")["why"]


def test_each_tile_has_its_own_review(airflow, start, marks, tmp_path):
    tiles = [ROWS["skip"], ROWS["pass"], [BOWTIE, *parcels(2)]]
    paths = [str(files.write_csv(tmp_path / f"{i}.csv", rows)) for i, rows in enumerate(tiles)]
    run = start("reviewed_tiles", paths=paths, ledger=tmp_path / "ledger.db")
    assert "map_index=2" in run.request(f"tile.{GATE}", 2)["body"]
    run.answer(f"tile.{GATE}", "Approve", 0).answer(f"tile.{GATE}", "Reject", 2).wait()
    assert marks() == {"collect", "tile.process[0]", "tile.process[1]"}
    assert run.xcom("collect") == {"passed": paths[:2], "held": paths[2:]}
    assert run.tasks[f"tile.{GATE}[2]"]["rendered_map_index"] == "2.csv"
    link = run.link(f"tile.{GATE}", 2)
    assert "2.csv (dataset reviewed_tiles.tile) was rejected" in airflow.client.get(link).text

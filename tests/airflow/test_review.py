"""`review=True`, under a real scheduler and in a browser."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.airflow.conftest import GATE, ROWS
from tests.support import files
from tests.support.airflow import USER
from tests.support.browser import QUIET
from tests.support.geometries import BOWTIE, parcels
from tests.support.ledger import Gate

pytestmark = pytest.mark.slow


@pytest.fixture
def ledger(db, cli):
    return Gate(db.dsn, cli)


@pytest.fixture
def review(airflow, start, db):
    conn_id = airflow.connect(db.name, db.dsn)
    return lambda verdict=None, dag_id="reviewed", **conf: start(
        dag_id, verdict, conn_id=conn_id, **conf
    )


def test_it_waits_without_a_worker_and_an_approval_lets_the_run_go_on(
    airflow, review, ledger, marks
):
    run = review("skip")
    request = run.request(GATE)
    assert request["subject"].startswith(f"Quarantined: batch {run.run_id} of ")
    assert "self-intersection (1)" in request["body"]
    assert (request["options"], list(request["params"])) == (["Approve", "Reject"], ["reason"])
    assert (airflow.call("GET", "pools/gates")["occupied_slots"], marks()) == (0, set())
    assert run.link(GATE) == f"http://127.0.0.1/{run.run_id}.html"

    run.answer(GATE, "Approve", reason="surveyed like that").wait()
    assert (run.states[GATE], run.tasks[GATE]["try_number"]) == ("success", 1)
    assert (marks(), run.asset_events, run.xcom(GATE, "verdict")) == ({"publish"}, 1, "pass")
    shown = ledger.show()
    assert (shown["verdict"], shown["release"]["by"], shown["release"]["reason"]) == (
        "pass",
        USER,
        "surveyed like that",
    )


def test_a_rejection_skips_for_good_and_nobody_is_asked_again(review, ledger, marks):
    run = review("skip").answer(GATE, "Reject").wait()
    assert (run.state, run.states[GATE], marks(), run.asset_events) == (
        "success",
        "skipped",
        set(),
        0,
    )
    assert (ledger.show()["rejection"]["by"], ledger.listed("quarantine")) == (USER, [])
    assert run.link(GATE).endswith(f"/{run.run_id}.html")
    assert (run.clear(GATE).states[GATE], marks()) == ("skipped", set())


def test_a_timeout_skips_and_leaves_the_batch_in_quarantine(review, ledger, marks):
    run = review("skip", "reviewed_in_haste").wait()
    assert (run.states[GATE], run.tasks[GATE]["try_number"], marks()) == ("skipped", 1, set())
    assert ledger.listed("quarantine") == [(run.run_id, "skip")]
    assert "The batch stays in quarantine" in run.log(GATE)


@pytest.mark.parametrize(("verdict", "state"), [("pass", "success"), ("fail", "failed")])
def test_only_a_quarantine_is_reviewed(review, verdict, state):
    assert review(verdict).wait().states[GATE] == state


def test_an_approval_covers_only_the_data_that_was_shown(review, ledger, marks, tmp_path):
    run = review("skip")
    run.request(GATE)
    files.write_csv(tmp_path / "batch.csv", [BOWTIE, *parcels(2)])
    assert (run.answer(GATE, "Approve").wait().states[GATE], marks()) == ("skipped", set())
    assert ledger.listed("quarantine") == [(run.run_id, "skip")]

    # Airflow would show the first request again, which is about other data.
    assert run.clear(GATE).states[GATE] == "skipped"
    assert "nobody is asked" in run.log(GATE)


def test_a_cleared_task_asks_again_and_an_approval_does_not_undo_a_rejection(review, ledger, marks):
    run = review("skip")
    run.request(GATE)
    run.clear(GATE, wait=False).request(GATE)
    assert ledger.reject(run.run_id).code == 0
    assert (run.answer(GATE, "Approve").wait().states[GATE], marks()) == ("skipped", set())
    assert "already rejected" in run.log(GATE)


def test_without_a_ledger_even_a_good_batch_shows_the_mistake(start):
    run = start("reviewed_without_ledger", "pass").wait()
    assert (run.states[GATE], run.tasks[GATE]["try_number"]) == ("failed", 1)
    assert "review needs a ledger" in run.xcom(GATE, "report")["why"]


def test_each_tile_has_its_own_review(start, marks, tmp_path):
    tiles = [ROWS["skip"], ROWS["pass"], [BOWTIE, *parcels(2)]]
    paths = [str(files.write_csv(tmp_path / f"{i}.csv", rows)) for i, rows in enumerate(tiles)]
    run = start("reviewed_tiles", paths=paths, ledger=tmp_path / "ledger.db")
    assert "2.csv" in run.request(f"tile.{GATE}", 2)["subject"]
    run.answer(f"tile.{GATE}", "Approve", 0).answer(f"tile.{GATE}", "Reject", 2).wait()
    assert marks() == {"collect", "tile.process[0]", "tile.process[1]"}
    assert run.xcom("collect") == {"passed": paths[:2], "held": paths[2:]}
    assert run.tasks[f"tile.{GATE}[2]"]["rendered_map_index"] == "2.csv"


@pytest.fixture
def site(tmp_path):
    """Serves the gate's reports."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "reports")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_in_a_browser(airflow, review, ledger, site, tmp_path):
    row_id = "``` [a](/b) <b>c</b>"
    path = files.write_csv(tmp_path / "parcels.csv", [BOWTIE, *parcels(9)], [row_id, *range(9)])
    run = review(path=path, site=site)
    run.request(GATE)
    task = f"{airflow.client.base_url}/dags/reviewed/runs/{run.run_id}/tasks/{GATE}"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        page.goto(str(airflow.client.base_url))
        for field, value in airflow.login.items():
            page.locator(f"input[name={field}]").fill(value)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "auth" not in url)

        page.goto(f"{task}/details")
        with page.expect_popup() as opened:
            page.get_by_role("link", name="Report", exact=True).click()
        expect(opened.value.locator("body")).to_contain_text("self-intersection")
        page.screenshot(path=tmp_path / "details.png")

        page.goto(f"{task}/required_actions")
        expect(page.get_by_text(row_id)).to_be_visible(timeout=30_000)
        page.locator("input[name=element_reason]").fill("surveyed like that")
        page.screenshot(path=tmp_path / "review.png")
        page.get_by_role("button", name="Approve").click()
        assert run.wait().states["publish"] == "success"
        browser.close()
    assert ledger.show()["release"].items() >= {"by": USER, "reason": "surveyed like that"}.items()

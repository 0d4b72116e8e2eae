"""`review=True`, under a real scheduler and in a browser."""

import shutil
from xml.etree import ElementTree

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from psycopg.conninfo import make_conninfo

from tests.airflow.conftest import GATE, ROWS
from tests.support import files
from tests.support.airflow import GUEST, USER
from tests.support.browser import QUIET
from tests.support.geometries import BOWTIE, parcels
from tests.support.ledger import Gate
from tests.support.servers import free_port, wait_for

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


def decisions(ledger):
    return [(each["kind"], each["by"], each["reason"]) for each in ledger.history()["decisions"]]


def test_it_waits_without_a_worker_and_an_approval_releases_no_data_that_has_changed(
    airflow, review, ledger, marks, tmp_path
):
    run = review("skip")
    request = run.request(GATE)
    assert request["subject"].startswith("Quarantined for validity: 1 of 1 feature")
    assert "self-intersection" in request["body"]
    assert "spatial-health " not in request["body"]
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
    ledger.reject(run.run_id)
    assert "was rejected" in airflow.client.get(link).text
    assert airflow.client.get(link.replace(run.run_id, "another")).status_code == 404

    with httpx.Client(base_url=airflow.client.base_url, trust_env=False) as client:
        pages = link, link.replace("/report?", "/news?since=1&")
        assert [client.get(page).status_code for page in pages] == [401, 401]
        in_a_browser = client.get(link, headers={"Accept": "text/html"})
        assert "/auth/login?next=" in in_a_browser.headers["Location"]
        token = client.post("/auth/token", json=airflow.login | {"username": GUEST}).json()
        client.headers["Authorization"] = f"Bearer {token['access_token']}"
        assert [client.get(page).status_code for page in pages] == [403, 403]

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
    assert "missing" in airflow.client.get(run.link(GATE)).text
    assert run.xcom(GATE, "report")["run_id"] == 2

    files.write_csv(tmp_path / "batch.csv", ROWS["pass"])
    assert (run.answer(GATE, "Check again").wait().states[GATE], marks()) == (
        "success",
        {"publish"},
    )
    assert decisions(ledger) == []


def test_without_a_ledger_even_a_good_batch_shows_the_mistake(start):
    run = start("reviewed_without_ledger", "pass").wait()
    assert (run.states[GATE], run.tasks[GATE]["try_number"]) == ("failed", 1)
    assert "review needs a ledger" in run.xcom(GATE, "report")["why"]


def test_each_tile_has_its_own_review(airflow, start, marks, tmp_path):
    tiles = [ROWS["skip"], ROWS["pass"], [BOWTIE, *parcels(2)]]
    paths = [str(files.write_csv(tmp_path / f"{i}.csv", rows)) for i, rows in enumerate(tiles)]
    run = start("reviewed_tiles", paths=paths, ledger=tmp_path / "ledger.db")
    assert "2.csv" in run.request(f"tile.{GATE}", 2)["subject"]
    run.answer(f"tile.{GATE}", "Approve", 0).answer(f"tile.{GATE}", "Reject", 2).wait()
    assert marks() == {"collect", "tile.process[0]", "tile.process[1]"}
    assert run.xcom("collect") == {"passed": paths[:2], "held": paths[2:]}
    assert run.tasks[f"tile.{GATE}[2]"]["rendered_map_index"] == "2.csv"
    link = run.link(f"tile.{GATE}", 2)
    assert "2.csv (dataset reviewed_tiles.tile) was rejected" in airflow.client.get(link).text


def test_in_a_browser_a_new_fault_is_shown_and_needs_its_own_approval(
    airflow, review, ledger, marks, tmp_path
):
    row_id = "``` [a](/b) <b>c</b> www.d.test"
    path = tmp_path / f"{'parcels' * 25}.csv"
    run = review(path=files.write_csv(path, [BOWTIE, *parcels(9)], [row_id, *range(9)]))
    run.request(GATE)
    task = f"{airflow.client.base_url}/dags/reviewed/runs/{run.run_id}/tasks/{GATE}"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(60_000)

        # The link leads through the login to the report.
        page.goto(run.link(GATE))
        for field, value in airflow.login.items():
            page.locator(f"input[name={field}]").fill(value)
        page.keyboard.press("Enter")
        expect(page.locator("body")).to_contain_text("self-intersection", timeout=30_000)

        def open_request():
            with page.expect_response(lambda response: "/news?" in response.url) as picture:
                page.goto(f"{task}/required_actions")
            return " ".join(filter(None, ElementTree.fromstring(picture.value.text()).itertext()))

        def approve(reason):
            page.locator("input[name=element_reason]").fill(reason)
            with page.expect_response(lambda response: response.request.method == "PATCH"):
                page.get_by_role("button", name="Approve").click()

        assert open_request() == ""
        offenders = page.get_by_text("Offenders include")
        expect(offenders).to_contain_text("``` [a](/b) <b>c</b> www")
        expect(offenders.locator("a, b, code")).to_have_count(0)
        page.screenshot(path=tmp_path / "first.png")
        for option in ("Approve", "Reject", "Check again"):
            box = page.get_by_role("button", name=option).bounding_box()
            assert box["x"] + box["width"] <= 1280

        expect(page.get_by_role("button", name="Reject")).to_be_disabled()

        files.write_csv(path, [None, None, *parcels(8)])
        approve("it is only one")
        run.request(GATE)
        news = open_request()
        assert "out of date" in news
        assert "Run 2 is held for validity: 2 of 10" in news
        assert (decisions(ledger), marks()) == ([], set())
        page.screenshot(path=tmp_path / "second.png")

        page.locator("input[name=element_run]").fill("2")
        approve("surveyed like that")
        assert run.wait().states["publish"] == "success"
        browser.close()
    assert decisions(ledger) == [("released", USER, "surveyed like that")]
    assert ledger.show()["release"]["by"] == USER

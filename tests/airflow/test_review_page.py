"""The review in Chromium, on a live Airflow. No page is ever reloaded."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.airflow.conftest import GATE, decisions
from tests.support import files
from tests.support.airflow import USER, VIEWER
from tests.support.geometries import BOWTIE, parcels
from tests.support.lots import lots, save

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


@pytest.fixture
def signed_in(airflow, browser):
    """Follows a task's link, through the login, to its review."""

    def open_review(run, user=USER, width=1280):
        page = browser.new_context(viewport={"width": width, "height": 900}).new_page()
        page.set_default_timeout(60_000)
        page.goto(run.link(GATE).replace("/report?", "/review?"))
        for field, value in (airflow.login | {"username": user}).items():
            page.locator(f"input[name={field}]").fill(value)
        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_contain_text("is held for")
        return page

    yield open_review
    for context in browser.contexts:
        context.close()


def button(page, name):
    return page.get_by_role("button", name=name)


def test_a_new_fault_appears_on_the_open_page_and_needs_its_own_approval(
    review, signed_in, ledger, marks, tmp_path
):
    row_id, path = "[a](/b) <b>c</b>", tmp_path / f"{'parcels' * 25}.csv"
    run = review(path=files.write_csv(path, [BOWTIE, *parcels(9)], [row_id, *range(9)]))
    run.request(GATE)
    page = signed_in(run, width=390)
    report = page.frame_locator("iframe")
    expect(report.locator(".offenders")).to_contain_text(row_id)
    expect(report.locator(".offenders b")).to_have_count(0)
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 390

    page.fill("#reason", "   ")
    expect(button(page, "Check again")).to_be_enabled()
    expect(button(page, "Approve")).to_be_disabled()
    expect(button(page, "Reject")).to_be_disabled()
    page.fill("#reason", "it is only one")
    page.screenshot(path=tmp_path / "first.png")

    files.write_csv(path, [None, None, *parcels(8)])
    run.clear(GATE, wait=False)
    expect(page.locator("#status")).to_contain_text("Run 2 is held for validity: 2 of 10")
    expect(page.locator("#remark")).to_contain_text("this is no longer run 1")
    expect(report.locator(".offenders")).to_contain_text("missing")
    expect(page.locator("#reason")).to_have_value("")
    assert (decisions(ledger), marks()) == ([], set())

    run.request(GATE)
    page.fill("#reason", "surveyed like that")
    button(page, "Approve").click()
    assert run.wait().states["publish"] == "success"
    expect(page.locator("#status")).to_contain_text(f"released by {USER}")
    expect(page.locator("#answers")).to_be_hidden()
    assert decisions(ledger) == [("released", USER, "surveyed like that")]


def test_a_rejection_in_one_run_shows_in_another_that_waits_on_the_same_data(
    review, signed_in, ledger, marks, tmp_path
):
    first = review("skip")
    first.request(GATE)
    second = review(path=tmp_path / "batch.csv")
    second.request(GATE)
    page = signed_in(second)
    page.fill("#reason", "looks right")
    expect(button(page, "Approve")).to_be_enabled()

    first.answer(GATE, "Reject", reason="never publish").wait()
    expect(page.locator("#rejection")).to_contain_text(f"by {USER}: never publish")
    expect(button(page, "Approve")).to_be_disabled()
    page.screenshot(path=tmp_path / "rejected.png")

    # Airflow's own form knows nothing of the rejection, so its Approve does not count.
    form = page.context.new_page()
    form.goto(page.url.split("/spatial-health")[0] + _required_actions(second))
    form.locator("input[name=element_reason]").fill("from the form")
    with form.expect_response(lambda response: response.request.method == "PATCH"):
        button(form, "Approve").click()
    expect(page.locator("#remark")).to_contain_text("Approve was not recorded: this data was rej")
    assert (len(decisions(ledger)), marks()) == (1, set())

    second.request(GATE)
    page.get_by_label("Release it all the same").check()
    button(page, "Approve").click()
    assert second.wait().states["publish"] == "success"
    assert decisions(ledger)[0] == ("released", USER, "looks right")


def test_values_show_only_if_asked_for_and_an_expired_request_says_so(
    airflow, review, signed_in, tmp_path
):
    path = save(lots().assign(zone="swamp"), tmp_path / "lots.parquet")
    run = review(dag_id="reviewed_with_values", path=path).wait()
    page = signed_in(run)
    expect(page.locator("#remark")).to_contain_text("the request has expired")
    expect(page.locator("#answers")).to_be_hidden()
    expect(page.frame_locator("iframe").locator("#reasons")).to_contain_text("zone: swamp")
    assert "swamp" not in str(run.xcom(GATE, "report"))

    run = review(dag_id="reviewed_with_a_rule", path=path)
    run.request(GATE)
    report = airflow.client.get(run.link(GATE).replace("/review?", "/report?")).text
    assert ("not an allowed value" in report, "swamp" in report + run.log(GATE)) == (True, False)
    run.mark(GATE, "skipped")


def _required_actions(run):
    return f"/dags/{run.dag_id}/runs/{run.run_id}/tasks/{GATE}/required_actions"


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


_ANSWER = """url => fetch(url, {
    method: "PATCH", credentials: "include", headers: {"Content-Type": "application/json"},
    body: JSON.stringify({chosen_options: ["Approve"], params_input: {reason: "x", run: 1}}),
}).then(response => response.status, error => error.name)"""


def test_neither_a_viewer_nor_another_site_can_decide(review, signed_in, other_site, ledger):
    run = review("skip")
    run.request(GATE)
    page = signed_in(run, VIEWER)
    expect(page.locator("#read-only")).to_be_visible()
    expect(page.locator("#answers")).to_be_hidden()
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("self-intersection")
    answers = page.evaluate("() => new URL(document.body.dataset.answer, location).href")
    assert page.evaluate(_ANSWER, answers) == 403

    page = signed_in(run)
    link = page.url
    page.goto(other_site)
    assert page.evaluate(_ANSWER, answers) == "TypeError"
    with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
        page.evaluate(
            "src => document.body.append(Object.assign(document.createElement('iframe'), {src}))",
            link,
        )
    assert (run.request(GATE)["response_received"], decisions(ledger)) == (False, [])

    page.goto(link)
    button(page, "Check again").click()  # which needs no reason
    expect(page.locator("#remark")).to_contain_text(f"{USER} had it checked again")
    run.mark(GATE, "skipped")

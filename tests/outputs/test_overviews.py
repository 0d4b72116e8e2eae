from spatial_health import check
from tests.support.archive import HALVED, USUAL, monthly

NAME = '<img src=x onerror="alert(1)">'


def test_the_status_page_has_the_recent_verdicts_and_leads_to_the_held_run(cli, opened):
    for path in monthly("wells_{}.parquet", USUAL, HALVED):
        check(path, dataset=NAME, ledger="runs.db")
    assert cli("status", "--ledger", "runs.db", "--report", "report.html").code == 1
    page = opened(width=390)
    assert page.locator("td").first.inner_text() == NAME
    assert [mark.get_attribute("class") for mark in page.locator(".verdicts *").all()] == [
        "pass",
        "skip",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_role("link", name="Run 2").click()
    assert page.locator(":target").inner_text() == f"{NAME}: run 2"
    held = page.frame_locator("iframe")
    assert "spatial-health release" in held.locator("body").inner_text()
    held.locator(".map svg path").first.wait_for(state="attached")


def test_the_backtest_page_leads_to_each_held_edition(cli, opened):
    monthly("past/wells_{}.parquet", USUAL, HALVED, USUAL)
    assert cli("backtest", "past", "--report", "report.html").code == 0
    page = opened()
    assert page.locator("td .badge").all_inner_texts() == ["pass", "skip", "pass"]
    page.get_by_role("link", name="Report").click()
    assert "wells_2026-02-01" in page.locator(":target").inner_text()
    assert "450" in page.frame_locator("iframe").locator("body").inner_text()
    assert page.frame_locator("iframe").locator("h1").inner_text().endswith("would have been held")

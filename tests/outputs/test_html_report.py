"""The HTML report, in a real browser."""

from pathlib import Path

import pyogrio
import pytest

from spatial_health import check
from tests.support import files
from tests.support.geometries import BAD, BOWTIE, SOUND, parcels, points
from tests.support.town import ewkt, reproject, town

MAIN = ".maps svg >> nth=0"


def test_the_page_shows_every_reason_the_cause_and_a_fix_to_copy(judge, opened):
    rows = [*ewkt(reproject(town(), 4326, 2263), 4326), None]
    report = judge(rows, ewkt(town(), 4326), report="report.html")
    page = opened()
    assert page.inner_text("h1").startswith("FAIL")
    assert page.locator("#reasons .check > div > strong").all_inner_texts()[:2] == [
        "crs",
        "validity",
    ]
    assert not page.locator("#other-checks .check").first.is_visible()
    assert "EPSG:2263" in page.inner_text(".cause")
    assert "Suggested fix" in page.inner_text(".cause")
    page.evaluate(
        "() => { navigator.clipboard.writeText = async (text) => { window.copied = text } }"
    )
    page.click(".cause .copy")
    assert page.evaluate("() => copied") == report.causes[0].fix
    undone = page.locator(".maps svg").last
    batch, reference = (
        undone.locator(f"path.{style}").first.bounding_box() for style in ("batch", "reference")
    )
    assert batch["width"] > 300
    assert batch == pytest.approx(reference, abs=6)


def with_history(gate):
    rows = parcels(100)
    gate.check(rows, "monday", load="snapshot")
    gate.check(rows[:60], "tuesday", load="snapshot")
    gate.check(rows[:70], "wednesday", load="snapshot")
    gate.release("wednesday", "--by", "ada")
    gate.check(rows[:70], "wednesday", load="snapshot")
    return gate.check([], "thursday", load="snapshot", report="report.html")


def test_the_trend_shows_the_ledgers_verdicts(gate, opened):
    with_history(gate)
    page, recorded = opened(), gate.cli("history", "--format", "json").json["runs"]
    rows = page.locator("#runs tr[data-run]").all()
    for row, run in zip(rows, recorded, strict=True):
        _, when, batch, verdict = row.locator("td").all_inner_texts()
        assert (when[:10], batch, verdict.split()[0]) == (
            run["recorded_at"][:10],
            run["batch_id"],
            run["verdict"],
        )
        assert ("released by ada: an annexation" in verdict) == bool(run["release"])
        dots = page.locator(f"circle[data-run='{run['run_id']}']")
        colours = dots.evaluate_all(
            "dots => [...new Set(dots.map(dot => getComputedStyle(dot).fill))]"
        )
        assert colours == [
            row.locator(".badge").evaluate("badge => getComputedStyle(badge).backgroundColor")
        ]
    assert [row.get_attribute("class").split()[0] for row in rows] == [
        "fail",
        "released",
        "released",
        "skip",
        "pass",
    ]
    captions = page.locator(".trends figcaption").all_text_contents()
    assert {"feature count: 0 in run 5", "geometry invalid ratio: not measured in run 5"} <= set(
        captions
    )


def test_show_writes_the_page_from_the_ledger_alone(gate, opened):
    with_history(gate)
    gate.check([*parcels(70), BOWTIE], "friday", load="snapshot")
    Path("batch.csv").unlink()
    for batch in ("friday", "monday"):
        assert gate.cli("show", "--batch-id", batch, "--report", f"{batch}.html").code == 0
    held, passed = opened("friday.html"), opened("monday.html")
    assert held.locator("h3").all_inner_texts() == ["71: self-intersection"]
    assert held.locator(MAIN).locator(".pin").count() == 1
    assert [block.split()[1] for block in held.locator("pre").all_inner_texts()] == [
        "release",
        "reject",
    ]
    assert "only the bounding box" in passed.inner_text("#sampled")


def test_on_a_phone_everything_is_readable_and_on_screen(gate, opened):
    with_history(gate)
    gate.check(
        [*parcels(70, x=510_000), BOWTIE],
        "a-batch-with-a-long-name-2026-03-01T00:00:00",
        load="snapshot",
        report="report.html",
    )
    page = opened(width=390)
    page.evaluate("() => document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 390
    boxes = "parts => parts.map(part => part.getBoundingClientRect().toJSON())"
    assert min(box["width"] for box in page.locator(".check > div").evaluate_all(boxes)) > 300
    assert (
        max(box["right"] for box in page.locator(".measured, td, button, svg").evaluate_all(boxes))
        <= 390
    )
    assert max(box["height"] for box in page.locator("td").evaluate_all(boxes)) < 130


@pytest.mark.parametrize(("arguments", "code"), [(["gone.csv"], 3), (["a.csv", "--srid", "x"], 2)])
def test_a_run_without_a_verdict_leaves_no_earlier_page(cli, opened, arguments, code):
    assert (
        cli("check", files.write_csv(Path("a.csv"), parcels(3)), "--report", "report.html").code
        == 0
    )
    assert cli("check", *arguments, "--report", "report.html").code == code
    assert opened().inner_text("h1").startswith("NO VERDICT")


def test_text_stays_text(gate, opened):
    attack = "</title></script></svg><img src=x onerror=document.title='run'>{{ 7*7 }}"
    gate.check(parcels(3), dataset=attack)
    Path("a.csv").write_text(f'id,wkt\n"{attack}","{BOWTIE}"\n')
    check("a.csv", ledger=gate.url, dataset=attack, batch_id=attack, report="report.html")
    page = opened()
    page.click(".offenders a[href='#map']")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert all(
        attack in text for text in (page.title(), *map(page.inner_text, ("h3", "#picked", "#runs")))
    )


@pytest.mark.parametrize(
    "rows",
    [
        [],
        [None],
        points((1, 2)),
        points((1, 2), srid=0),
        points((1e300, -1e300)),
        [*SOUND.values(), *(row for row, _ in BAD.values())],
    ],
    ids=["no rows", "no geometry", "one point", "no crs", "off the earth", "every kind"],
)
@pytest.mark.parametrize("reference", [None, parcels(1)], ids=["alone", "compared"])
def test_any_batch_gets_a_page_and_a_file_of_offenders(judge, opened, rows, reference):
    report = judge(rows, reference, report="report.html", offenders="bad.gpkg")
    assert opened().title().startswith(report.verdict.upper())
    assert pyogrio.read_info("bad.gpkg", layer="offenders")["features"] >= report.profile.bad_rows

"""The HTML report, in a real browser."""

from pathlib import Path

import pyogrio
import pytest

from spatial_health import check
from tests.support import files
from tests.support.browser import MAIN_MAP, middle
from tests.support.geometries import BAD, BOWTIE, SOUND, parcels, points
from tests.support.ledger import Gate
from tests.support.town import affine, ewkt, reproject, town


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
    assert "missing geometry" in page.inner_text("main")
    assert "`" not in page.inner_text("body")
    undone = page.locator(".maps svg").last
    batch, reference = (
        undone.locator(f"path.{style}").first.bounding_box() for style in ("batch", "reference")
    )
    assert batch["width"] > 300
    assert batch == pytest.approx(reference, abs=6)


@pytest.fixture
def gate(cli):
    """A page is the same from either kind of ledger, so these tests use the quicker."""
    return Gate("runs.db", cli)


@pytest.fixture
def swapped(gate):
    """Its run 1 holds a file with its axes swapped."""
    files.write_csv(Path("published.csv"), ewkt(town(20), 4326))
    rows = ewkt(affine(town(20), (0, 1, 1, 0)), 4326)
    gate.check(rows, "2026-03-01T00:00:00", reference="published.csv", report="report.html")
    return gate


def test_a_phone_shows_the_fix_at_once_and_only_the_last_copy_says_so(swapped, opened):
    page = opened(width=390)
    fix = page.locator(".cause pre").bounding_box()
    assert fix["y"] + fix["height"] < 660
    assert f" {Path.cwd()}/batch.csv " in page.inner_text(".cause pre")
    page.evaluate("() => { navigator.clipboard.writeText = async () => {} }")
    for button in page.locator(".copy").all():
        button.click()
    assert page.locator(".copy").all_inner_texts() == ["Copy", "Copy", "Copied"]


@pytest.mark.parametrize(
    ("state", "meaning", "commands"),
    [
        ("released", "was released", []),
        ("rejected", "was rejected", ["correct"]),
        ("superseded", "was held, and has been checked again since", []),
    ],
)
def test_a_run_that_is_no_longer_held_says_so_and_offers_what_still_makes_sense(
    swapped, opened, state, meaning, commands
):
    batch_id = "2026-03-01T00:00:00"
    if state == "superseded":
        swapped.check(ewkt(town(20), 4326), batch_id, reference="published.csv")
    else:
        (swapped.release if state == "released" else swapped.reject)(batch_id)
    printed = swapped.cli("show", "--run", "1", "--report", "shown.html").out
    page = opened("shown.html")
    heading, body = page.inner_text("h1"), page.inner_text("body")
    assert (heading.split()[0], heading.endswith(meaning)) == (state.upper(), True)
    assert [block.split()[1] for block in page.locator("pre").all_inner_texts()] == commands
    assert ("Run 2 has judged the batch since: passed" in body) == (state == "superseded")
    for said in (body, printed):
        assert (meaning in said, "is quarantined" in said, "swapped" in said) == (True, False, True)
        assert ("The fix" in said, "Next step" in said) == (bool(commands),) * 2
    assert bool(swapped.show("--run", "1")["causes"][0]["fix"]) == bool(commands)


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
    assert page.locator(MAIN_MAP).locator("path.reference").count() == 1  # of an empty batch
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
    assert "feature count: 0 in run 5 (at least 1)" in captions
    assert "geometry invalid ratio: not measured in run 5" in captions

    assert gate.cli("show", "--run", "2", "--report", "earlier.html").code == 0
    earlier = opened("earlier.html")
    chart = earlier.locator("figure", has_text="feature count: 60 in run 2")
    assert chart.locator(".level").all_text_contents() == ["0", "50", "100"]
    own, dot = chart.locator("circle.own"), chart.locator("circle[data-run='2']")
    assert middle(own) == pytest.approx(middle(dot), abs=1)
    chart.locator("summary").click()
    assert "run 1: 100; run 2: 60; run 3: 70" in chart.inner_text()
    (limit,) = [
        measured["minimum"]
        for check in recorded[-2]["checks"]
        for measured in check["measurements"]
        if measured["metric"] == "gis.etl.feature_count_ratio"
    ]
    ratio = earlier.locator("figure", has_text="feature count ratio: 60% in run 2")
    assert ratio.locator(".bound").first.text_content() == f"{limit:.0%}"


def test_show_writes_the_page_from_the_ledger_alone(gate, opened):
    with_history(gate)
    gate.check([*parcels(70), BOWTIE], "friday", load="snapshot")
    Path("batch.csv").unlink()
    for batch in ("friday", "monday"):
        assert gate.cli("show", "--batch-id", batch, "--report", f"{batch}.html").code == 0
    held, passed = opened("friday.html"), opened("monday.html")
    assert held.locator("h3").all_inner_texts() == ["71: self-intersection"]
    assert held.locator(MAIN_MAP).locator(".pin").count() == 1
    assert [block.split()[1] for block in held.locator("pre").all_inner_texts()] == [
        "release",
        "reject",
    ]
    assert "only the bounding box" in passed.inner_text("#sampled")


def test_a_map_that_an_earlier_version_stored_is_drawn(gate, opened):
    gate.load_format(2)
    run_id = gate.show()["run_id"]
    scene = (Path(__file__).parents[1] / "stored" / "scene_2.txt").read_text().strip()
    gate.execute(f"INSERT INTO scenes VALUES ({run_id}, 'parcels', '{scene}')")
    assert gate.cli("show", "--report", "report.html").code == 0
    page = opened()
    assert page.locator(MAIN_MAP).locator(".batch.areas").get_attribute("d").count("M") == 19
    assert page.locator("h3").all_inner_texts() == ["19: self-intersection"]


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
    gate.check(parcels(3), dataset=attack, load="snapshot")
    Path("a.csv").write_text(f'id,wkt\n"{attack}","{BOWTIE}"\n')
    options = {"dataset": attack, "batch_id": attack, "load": "snapshot"}
    check("a.csv", ledger=gate.url, report="report.html", **options)
    page = opened()
    page.click(".offenders a[href='#map']")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert all(
        attack in text
        for text in (page.title(), *map(page.inner_text, ("h3", "#picked", "#runs", ".changed")))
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

"""The HTML report, in a real browser."""

import re
import shutil
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from playwright.sync_api import expect, sync_playwright

from spatial_health import check
from spatial_health.diagnosis import sampling
from tests.support import files
from tests.support.geometries import BAD, BOWTIE, SOUND, parcels, points
from tests.support.layers import Store
from tests.support.town import affine, coverage, ewkt, reproject, town

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
MAIN = ".maps svg >> nth=0"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser):
    """Opens a page, which must make no request and raise no error."""
    context, problems = browser.new_context(offline=True), []

    def open_page(path="report.html", width=1100):
        page, url = context.new_page(), Path(path).absolute().as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda request: request.url == url or problems.append(request.url))
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert problems == []


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def grid_with_bowties():
    """20,000 parcels from south to north, of which every 28th is a bowtie."""
    x, y = np.mgrid[0:4000:20, 0:2000:20].reshape(2, -1) + np.array([[500_000], [5_700_000]])
    corners = shapely.get_coordinates(shapely.box(x, y, x + 12, y + 12)).reshape(-1, 5, 2)
    corners[:19_600:28, 1:3] = corners[:19_600:28, 2:0:-1]
    return shapely.polygons(corners)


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


def test_the_map_pans_and_zooms_and_says_where_on_earth_it_is(judge, opened):
    judge([*parcels(30, x=500_020), BOWTIE], report="report.html")
    page = opened()
    ticks, pin = (
        page.locator(MAIN).locator(".tick").all_text_contents(),
        page.locator(MAIN).locator(".pin"),
    )
    assert any(re.fullmatch(r"9\.00\d+° E", tick) for tick in ticks)
    assert any(re.fullmatch(r"51\.45\d+° N", tick) for tick in ticks)
    page.locator(MAIN).scroll_into_view_if_needed()
    (x, y), scale = middle(pin), page.locator(MAIN).locator(".distance")
    page.mouse.move(x + 100, y - 50)
    page.mouse.down()
    page.mouse.move(x + 160, y - 80)
    page.mouse.up()
    page.wait_for_timeout(100)
    assert middle(pin) == pytest.approx((x + 60, y - 30), abs=1)
    before = scale.text_content()
    page.mouse.move(*middle(pin))
    for _ in range(8):
        page.mouse.wheel(0, -100)
    expect(scale).not_to_have_text(before)
    page.wait_for_timeout(100)
    assert middle(pin) == pytest.approx((x + 60, y - 30), abs=10)


def test_a_row_out_of_place_is_listed_and_leads_to_its_mark(judge, opened):
    shapes = town(200, 32618).copy()
    shapes[7] = affine(shapes[7], offset=(0, 90_000))
    report = judge(ewkt(shapes, 32618), ewkt(town(200, 32618), 32618), report="report.html")
    assert [row.id for row in report.check("extent").offenders] == ["8"]
    page = opened()
    link = page.locator(".offenders .web-map")
    assert re.fullmatch(r"73\.\d{5}° W, 41\.\d{5}° N", link.inner_text())
    assert re.search(r"mlat=41\.\d+&mlon=-73\.\d+", link.get_attribute("href"))
    page.click(".offenders a[href='#map']")
    assert middle(page.locator(".pin.chosen")) == pytest.approx(middle(page.locator(MAIN)), abs=1)
    assert page.locator(MAIN).locator(".batch.areas").bounding_box()["width"] > 40
    assert page.inner_text("#picked").startswith("8: outside the reference, at 73.")


@pytest.mark.parametrize("zone", [25832, 25833])
def test_marks_are_spread_fairly_and_what_is_sampled_is_said(shared_db, cli, opened, zone):
    store, shapes = Store("parquet", shared_db), grid_with_bowties()
    batch = store.put(reproject(shapes, 25832, zone))
    store.check(
        batch,
        store.put(shapely.envelope(shapes)),
        diagnose=True,
        report="report.html",
        ledger="runs.db",
    )
    assert cli("show", "--ledger", "runs.db", "--report", "shown.html").code == 0
    for name, fewest in (("report.html", 700), ("shown.html", 180)):
        page = opened(name)
        numbers = page.locator("tr[data-number]", has_text="self-intersection").evaluate_all(
            "rows => rows.map(row => row.cells[0].textContent)"
        )
        quarters = np.bincount(np.array(numbers, dtype=int) // 4900)
        assert (len(numbers) >= fewest, len(quarters), quarters.min() > 0.2 * len(numbers)) == (
            True,
            4,
            True,
        )
        assert page.locator(MAIN).locator("circle.pin").count() >= len(numbers)
    assert re.search(
        r"The map has [\d,]+ of the batch's 20,000 rows, as dots", page.inner_text("#sampled")
    )
    assert re.search(r"offenders are marked.*there are [\d,]+ more", page.inner_text("#sampled"))


@pytest.mark.parametrize("sampled", [False, True])
def test_a_close_up_has_the_neighbours_and_the_gap_of_an_unclosed_ring(
    judge, opened, monkeypatch, sampled
):
    if sampled:
        monkeypatch.setattr(sampling, "SAMPLE_FEATURES", 1)
    ring = np.array([[10, 0], [20, 0], [20, 10], [10, 10], [10, 1]]) + np.array(
        [500_000.0, 5_700_000]
    )
    unclosed = b"\1\3\0\0\x20" + np.array([25832, 1, 5], "<u4").tobytes() + ring.tobytes()
    judge([*parcels(30), unclosed.hex()], report="report.html")
    whole, close = opened().locator(".pair svg").all()
    assert whole.locator(".batch.areas").get_attribute("d").count("M") >= 2
    assert whole.locator(".faulty.lines").bounding_box()["width"] > 60
    assert close.locator(".missing.lines").bounding_box()["height"] > 60
    assert middle(close.locator(".pin")) == pytest.approx(middle(close), abs=2)


@pytest.mark.parametrize("id_column", ["id", None])
def test_the_change_the_faults_and_the_region_are_drawn(store, opened, id_column):
    cells = coverage(100)
    inner = np.argsort(shapely.distance(cells, shapely.Point(500_500, 5_700_500)))
    batch = np.append(cells, shapely.box(501_000, 5_700_000, 501_090, 5_700_090))
    batch[inner[20]] = affine(batch[inner[20]], offset=(9, 0))
    kept = np.delete(np.arange(101), inner[0])
    region = store.put([shapely.union_all(cells)])
    store.check(
        store.put(batch[kept], id=kept + 1),
        store.put(cells),
        within=region,
        id_column=id_column,
        report="report.html",
    )
    page = opened()
    drawn = {
        style: page.locator(MAIN).locator(f"path.{style}").first
        for style in ("gone", "new", "moved", "region", "between")
    }
    assert [
        drawn[style].get_attribute("d").count("M") for style in ("gone", "new", "moved", "region")
    ] == [1] * 4
    assert middle(drawn["gone"]) == pytest.approx(middle(drawn["region"]), abs=40)
    assert middle(drawn["new"])[0] > middle(drawn["region"])[0] + 150
    assert drawn["between"].get_attribute("d").count("M") > 2
    assert "gap" in page.locator("h3").all_inner_texts()[0]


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


def test_the_ledger_keeps_small_maps_and_only_of_recent_holds(gate):
    gate.check(
        ewkt(grid_with_bowties(), 25832),
        "large",
        reference=files.write_csv(Path("r.csv"), parcels(9000)),
    )
    for number in range(12):
        gate.check([*parcels(number), BOWTIE], "reloaded")
    sizes = [size for (size,) in gate.execute("SELECT length(scene) FROM scenes")]
    assert (len(sizes), max(sizes) < 70_000) == (11, True)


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


def test_fiji_is_drawn_in_one_piece(judge, opened):
    judge(points((179.5, -17), (-179.5, -17), (179.9, -16.5)), report="report.html")
    assert opened().locator(MAIN).locator(".distance").text_content() in ("5 km", "10 km", "20 km")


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

"""The maps of the HTML report, in a real browser."""

import re
from pathlib import Path

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from spatial_health.diagnosis import sampling
from tests.support import files
from tests.support.browser import MAIN_MAP, middle
from tests.support.geometries import BOWTIE, parcels, points
from tests.support.layers import Store
from tests.support.ledger import Gate
from tests.support.town import affine, coverage, ewkt, reproject, town


def grid_with_bowties():
    """20,000 parcels from south to north, of which every 28th is a bowtie."""
    x, y = np.mgrid[0:4000:20, 0:2000:20].reshape(2, -1) + np.array([[500_000], [5_700_000]])
    corners = shapely.get_coordinates(shapely.box(x, y, x + 12, y + 12)).reshape(-1, 5, 2)
    corners[:19_600:28, 1:3] = corners[:19_600:28, 2:0:-1]
    return shapely.polygons(corners)


def test_the_map_pans_and_zooms_and_says_where_on_earth_it_is(judge, opened):
    judge([*parcels(30, x=500_020), BOWTIE], report="report.html")
    page = opened()
    ticks, pin = (
        page.locator(MAIN_MAP).locator(".tick").all_text_contents(),
        page.locator(MAIN_MAP).locator(".pin"),
    )
    assert any(re.fullmatch(r"9\.00\d+° E", tick) for tick in ticks)
    assert any(re.fullmatch(r"51\.45\d+° N", tick) for tick in ticks)
    page.locator(MAIN_MAP).scroll_into_view_if_needed()
    (x, y), scale = middle(pin), page.locator(MAIN_MAP).locator(".distance")
    page.mouse.move(x + 100, y - 50)
    page.mouse.down()
    page.mouse.move(x + 160, y - 80)
    page.mouse.up()
    page.wait_for_timeout(100)
    assert middle(pin) == pytest.approx((x + 60, y - 30), abs=1)
    before = scale.text_content()
    page.mouse.move(*middle(pin))
    page.keyboard.down("Control")
    for _ in range(8):
        page.mouse.wheel(0, -100)
    expect(scale).not_to_have_text(before)
    page.wait_for_timeout(100)
    assert middle(pin) == pytest.approx((x + 60, y - 30), abs=10)

    page.keyboard.up("Control")
    zoomed, top = scale.text_content(), page.evaluate("() => scrollY")
    page.mouse.wheel(0, 150)
    page.wait_for_function(f"() => scrollY > {top}")
    assert scale.text_content() == zoomed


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
    assert middle(page.locator(".pin.chosen")) == pytest.approx(
        middle(page.locator(MAIN_MAP)), abs=1
    )
    assert page.locator(MAIN_MAP).locator(".batch.areas").bounding_box()["width"] > 40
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
    for name, fewest in (("report.html", 700), ("shown.html", 80)):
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
        assert page.locator(MAIN_MAP).locator("circle.pin").count() >= len(numbers)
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
        style: page.locator(MAIN_MAP).locator(f"path.{style}").first
        for style in ("gone", "new", "moved", "region", "between")
    }
    assert [
        drawn[style].get_attribute("d").count("M") for style in ("gone", "new", "moved", "region")
    ] == [1] * 4
    assert middle(drawn["gone"]) == pytest.approx(middle(drawn["region"]), abs=40)
    assert middle(drawn["new"])[0] > middle(drawn["region"])[0] + 150
    assert drawn["between"].get_attribute("d").count("M") > 2
    assert "gap" in page.locator("h3").all_inner_texts()[0]


def test_the_ledger_keeps_small_maps_and_only_of_recent_holds(cli):
    gate = Gate("runs.db", cli)
    gate.check(
        ewkt(grid_with_bowties(), 25832),
        "large",
        reference=files.write_csv(Path("r.csv"), parcels(9000)),
    )
    for number in range(12):
        gate.check([*parcels(number), BOWTIE], "reloaded")
    sizes = [size for (size,) in gate.execute("SELECT length(scene) FROM scenes")]
    assert (len(sizes), max(sizes) < 100_000) == (11, True)


def test_fiji_is_drawn_in_one_piece(judge, opened):
    judge(points((179.5, -17), (-179.5, -17), (179.9, -16.5)), report="report.html")
    assert opened().locator(MAIN_MAP).locator(".distance").text_content() in (
        "5 km",
        "10 km",
        "20 km",
    )

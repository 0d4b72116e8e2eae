"""The rows and values that a person decides on: their names, examples and shapes."""

import json
import re
from pathlib import Path

import geopandas
import pytest
import shapely

from spatial_health import check
from spatial_health.sources.postgis import rows as table_rows
from tests.support import county
from tests.support.browser import MAIN_MAP, middle
from tests.support.lots import load, lots, save, shifted
from tests.support.town import coverage

LEDGER = {"ledger": "runs.db", "dataset": "d"}
NAMES = [f"{stem}{end}" for stem in ("Im", "Fa", "Lu", "Ce", "Ra", "Fo") for end in "aeioubcdfg"]


def districts():
    columns = {"code": [f"{n + 2:02}" for n in range(60)], "name": [f"{n}ola" for n in NAMES]}
    return geopandas.GeoDataFrame(columns, geometry=coverage(60), crs=25832)


def inner(layer):
    centre = layer.union_all().centroid
    return int(layer.distance(centre).idxmin())


@pytest.fixture
def page_of(cli, opened):
    """The page of the run itself, or the one that `show` makes of the ledger alone."""

    def shown(which="report.html", width=1100):
        if which == "shown.html":
            assert cli("show", "--ledger", "runs.db", "--report", which).code == 0
        return opened(which, width)

    return shown


both_pages = pytest.mark.parametrize("which", ["report.html", "shown.html"])


@both_pages
def test_a_gone_district_has_its_name_and_its_old_shape(page_of, which):
    layer = districts()
    gone = layer.loc[inner(layer)]
    check(save(layer, "a.parquet"), batch_id="1", **LEDGER)
    check(save(layer.drop(gone.name), "a.parquet"), batch_id="2", report="report.html", **LEDGER)
    page = page_of(which)
    rows = page.locator(".rows:has(.changed)")
    rows.locator("input").fill(gone["name"].lower())
    assert rows.locator("tbody tr:visible .label").all_inner_texts() == [gone["name"]]

    rows.locator("tbody tr:visible a[href='#map']").click()
    svg = page.locator(MAIN_MAP)
    shape, whole = svg.locator("path.gone").bounding_box(), svg.bounding_box()
    assert whole["height"] / 10 < max(shape["width"], shape["height"]) < whole["width"]
    assert gone["name"] in page.inner_text("#picked")
    gap = page.locator(".offenders tbody tr", has_text="gap").inner_text()
    assert (gone["name"] in gap, "where this row was" in gap) == (True, True)


def test_a_gone_row_without_a_key_is_not_named_like_a_row_that_is_there(page_of):
    layer = districts().drop(columns=["code", "name"])
    number = inner(layer)
    old, new = save(layer, "old.parquet"), save(layer.drop(number), "new.parquet")
    check(new, reference=old, report="report.html")
    listed = page_of().locator(".changed tbody td").first.inner_text()
    assert re.fullmatch(r"earlier row \d+", listed)


@both_pages
def test_damaged_values_are_shown_before_and_after(page_of, which):
    layer = lots().assign(street=[f"Street of the {n} oaks" for n in range(120)])
    check(save(layer, "a.parquet"), batch_id="1", **LEDGER)
    cut = layer.assign(street=layer.street.str[:12])
    check(save(cut, "a.parquet"), batch_id="2", report="report.html", **LEDGER)
    assert re.search(
        r"Street of the \d+ oaks → Street of th", page_of(which).inner_text("#reasons")
    )


def test_text_among_numbers_is_shown_unless_values_are_off_or_private(page_of):
    layer = lots().assign(floors=[str(n % 7) for n in range(120)])
    layer.loc[5, "floors"] = "see notes"
    options = {"expect": {"types": {"floors": "number"}}, "report": "report.html"}
    check(path := save(layer, "a.parquet"), **options)
    assert "floors: see notes" in page_of().inner_text("#reasons")
    for hidden in ({"show_values": False}, {"private_columns": ["floors"]}):
        assert check(path, **options, **hidden).verdict == "skip"
        assert "see notes" not in page_of().content()


def test_a_broken_link_shows_its_value_and_the_other_layer(page_of):
    layers = county.changed(county.county(), "owners", 3, pin="P999")
    layers = county.shifted(layers, "addresses", 20, east=60)
    check(county.write("county.gpkg", layers), layers=county.RULES, report="report.html")
    page = page_of()
    assert "pin: P999" in page.inner_text("#reasons")
    addresses = page.locator("details.layer", has_text="A20")
    assert addresses.locator(".maps svg path.linked").count()


def test_a_table_s_examples_come_without_reading_its_other_rows(db, monkeypatch):
    sent, fetch = [], table_rows.fetch_rows

    def counting(*arguments, **variables):
        for rows in fetch(*arguments, **variables):
            sent.extend(row for row in rows if row.attributes)
            yield rows

    monkeypatch.setattr(table_rows, "fetch_rows", counting)
    load(db, "t", lots())
    db.execute("UPDATE t SET zone = 'nowhere' WHERE pin = 'P00100'")
    report = db.check(table="t", expect={"allowed": {"zone": [*"abc"]}, "unique": ["pin", "zone"]})
    assert ("zone: nowhere" in report.check("attributes").examples, len(sent) < 40) == (True, True)


def test_an_unclosed_ring_is_drawn_as_a_line(page_of):
    ring = [[4.0, 45.0], [4.01, 45.0], [4.01, 45.01], [4.0, 45.01]]
    shapes = [{"type": "Polygon", "coordinates": [own]} for own in (ring, [*ring, ring[0]])]
    features = [{"type": "Feature", "properties": {}, "geometry": own} for own in shapes]
    Path("a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    check("a.geojson", report="report.html")
    page = page_of()
    box = page.locator(MAIN_MAP).locator("path.faulty.lines").bounding_box()
    assert min(box["width"], box["height"]) > 50


def test_next_and_previous_step_through_the_offenders_without_scrolling(page_of):
    layer = lots()
    for row in (3, 40, 90):
        corners = shapely.get_coordinates(layer.geometry[row])
        layer.loc[row, "geometry"] = shapely.Polygon(corners[[0, 2, 1, 3]])
    check(save(layer, "a.parquet"), id_column="pin", report="report.html")
    page, seen = page_of(width=390), []
    page.get_by_role("button", name="Next").scroll_into_view_if_needed()
    scrolled = page.evaluate("() => scrollY")
    for name in ("Next", "Next", "Next", "Previous"):
        page.get_by_role("button", name=name).click()
        seen.append(page.inner_text("#picked")[:6])
        svg = page.locator(MAIN_MAP)
        assert middle(svg.locator(".pin.chosen")) == pytest.approx(middle(svg), abs=1)
    assert (sorted(seen[:3]), seen[3]) == (["P00003", "P00040", "P00090"], seen[1])
    assert abs(page.evaluate("() => scrollY") - scrolled) < 100


def test_a_delivery_has_its_cause_on_the_first_screen_and_a_row_for_a_missing_layer(page_of):
    layers = county.county()
    old = county.write("old.gpkg", layers)
    layers["parcels"] = layers["parcels"].set_crs(25833, allow_override=True)
    del layers["roads"]
    check(county.write("new.gpkg", layers), reference=old, report="report.html", **LEDGER)
    page = page_of(width=390)
    cause, decide = page.locator(".cause").first, page.get_by_text("Decide")
    assert cause.locator("pre").bounding_box()["y"] < 900 < decide.bounding_box()["y"]
    assert page.locator("#layers tr", has_text="missing").first.inner_text().split()[1] == "roads"


def test_on_a_phone_the_runs_have_short_names_and_the_charts_dates_that_fit(page_of, tmp_path):
    for month, layer in enumerate([lots(), lots(), lots(), shifted(lots(), 0, 1_500_000)], 1):
        check(save(layer, tmp_path / f"lots_2026-0{month}-01.gpkg"), report="report.html", **LEDGER)
    page = page_of(width=390)
    assert page.locator("#runs td[title]").first.inner_text() == "lots_2026-04-01.gpkg"
    page.get_by_text("The other metrics").click()
    for chart in page.locator("svg.trend").all():
        assert chart.locator(".day").all_text_contents() == ["2026-01-01", "2026-04-01"]
        boxes = chart.locator("text").evaluate_all(
            "texts => texts.map(text => text.getBBox()).map(b => [b.x, b.y, b.width, b.height])"
        )
        labels = [shapely.box(x, y + 2, x + w, y + h - 2) for x, y, w, h in boxes]
        assert shapely.box(0, 0, 300, 124).contains(together := shapely.union_all(labels))
        assert together.area == pytest.approx(sum(label.area for label in labels))


def test_a_rejected_pass_is_not_headed_pass(cli, page_of):
    check(save(lots(), "a.parquet"), batch_id="1", **LEDGER)
    assert cli("reject", "--ledger", "runs.db", "--batch-id", "1", "--reason", "wrong").code == 0
    assert page_of("shown.html").inner_text("h1").startswith("REJECTED")

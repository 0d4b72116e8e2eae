"""The HTML report, in a real browser, and the file of offenders."""

import shutil
from pathlib import Path

import pyogrio
import pytest
from playwright.sync_api import sync_playwright

from spatial_health import ConfigError, check
from tests.support import files
from tests.support.geometries import BAD, BOWTIE, SOUND, parcels, points
from tests.support.town import ewkt, reproject, town

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def opened():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)

        def open_page(path):
            page, requests = browser.new_page(), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(url := Path(path).absolute().as_uri())
            assert requests == [url]
            return page

        yield open_page
        browser.close()


def test_the_page_shows_verdict_cause_maps_and_checks(judge, opened):
    judge(ewkt(reproject(town(), 4326, 2263), 4326), ewkt(town(), 4326), report="report.html")
    page = opened("report.html")
    assert page.inner_text("h1").startswith("FAIL")
    assert "EPSG:2263" in page.inner_text(".cause")
    assert page.locator("td strong").all_inner_texts()[:1] == ["validity"]
    undone = page.locator("svg.map").last
    batch, reference = (
        undone.locator(f"path.{style}").first.bounding_box() for style in ("batch", "reference")
    )
    assert batch["width"] > 300
    assert batch == pytest.approx(reference, abs=6)


def test_offenders_are_marked_and_shown_up_close(judge, opened):
    judge([*parcels(30, x=500_020), BOWTIE], report="report.html")
    page = opened("report.html")
    assert page.locator("svg.map").first.locator(".offender title").all_text_contents() == [
        "31: self-intersection"
    ]
    close_up = page.locator(".pair svg").last
    frame, mark = close_up.bounding_box(), close_up.locator(".offender").bounding_box()
    assert mark["x"] + mark["width"] / 2 == pytest.approx(frame["x"] + frame["width"] / 2, abs=2)
    assert page.locator(".trend").count() == 0


def test_a_ledger_adds_trends_and_text_stays_text(gate, opened):
    attack = "</title></svg><img src=x onerror=document.title='run'>{{ 7*7 }}"
    gate.check(parcels(3), dataset=attack)
    Path("a.csv").write_text(f'id,wkt\n"{attack}","{BOWTIE}"\n')
    check("a.csv", ledger=gate.url, dataset=attack, batch_id=attack, report="report.html")
    page = opened("report.html")
    assert (
        page.locator("img, script").count(),
        attack in page.title(),
        attack in page.inner_text("h3"),
    ) == (0, True, True)
    assert page.locator(".trend").first.locator("circle").count() == 2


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
def test_any_batch_gets_a_page_and_a_file_of_offenders(judge, rows, reference):
    report = judge(rows, reference, report="report.html", offenders="bad.gpkg")
    assert f"<title>{report.verdict.upper()}" in Path("report.html").read_text()
    assert pyogrio.read_info("bad.gpkg", layer="offenders")["features"] >= report.profile.bad_rows


def test_every_offender_is_written_with_id_reason_and_location(judge):
    rows = [BOWTIE, *parcels(1)] * 20_000 + [None, *points((4.8, 45.7)), *parcels(1, x=900_000)]
    judge(rows, parcels(1), offenders="bad.gpkg", thresholds={"max_stacked_ratio": 1})
    offenders, locations = (
        pyogrio.read_dataframe("bad.gpkg", layer=name) for name in ("offenders", "locations")
    )
    assert offenders["reason"].value_counts().to_dict() == {
        "self-intersection": 20_000,
        "missing": 1,
        "outside the reference": 1,
    }
    bowties = locations[locations["reason"] == "self-intersection"]
    assert set(bowties["source_id"]) == {str(i) for i in range(1, 40_000, 2)}
    assert (set(bowties.geometry.to_wkt()), offenders.crs.to_epsg()) == (
        {"POINT (500005 5700005)"},
        25832,
    )
    stray = pyogrio.read_dataframe("bad.gpkg", layer="offenders_2")
    assert (list(stray["reason"]), stray.crs.to_epsg()) == (["in EPSG:4326"], 4326)

    judge(parcels(1), offenders="bad.gpkg")
    assert len(pyogrio.read_dataframe("bad.gpkg", layer="offenders")) == 0


@pytest.mark.parametrize("source", ["data/a.gpkg", "data", "data/*.gpkg"])
def test_an_output_never_lands_on_or_among_the_data(source):
    path = files.write(Path("data/a.gpkg"), [BOWTIE])
    with pytest.raises(ConfigError, match="over or among the data"):
        check(source, offenders=path)

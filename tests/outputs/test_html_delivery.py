"""The one page of a delivery, and its lines in the terminal."""

import re

import geopandas
import pandas
import pyogrio
import pytest
import shapely

from spatial_health import check
from spatial_health.outputs.detail import FOR_A_PAGE
from tests.support.browser import middle
from tests.support.town import affine, town

ODD = "o<b>{{ 7*7 }}"


def deliver(path, **layers):
    for name, (ids, shapes) in layers.items():
        frame = pandas.DataFrame({f"{name[0]}_kind": "a", "code": [f"{name[0]}{n}" for n in ids]})
        if shapes is not None:
            frame = geopandas.GeoDataFrame(frame, geometry=shapes, crs=4326)
        pyogrio.write_dataframe(frame, path, layer=ODD if name == "odd" else name)
    return path


@pytest.fixture(scope="module")
def delivered(tmp_path_factory):
    folder, ids, shapes = tmp_path_factory.mktemp("delivery"), range(30), town(30)
    spatial, table = (ids, shapes), (ids, None)
    reference = deliver(
        folder / "old.gpkg", zones=spatial, odd=table, parcels=spatial, roads=spatial, taxes=table
    )
    broken = shapes.copy()
    broken[4] = shapely.Polygon(shapely.get_coordinates(shapes[4])[[0, 2, 1, 3]])
    path = deliver(
        folder / "new.gpkg",
        zones=spatial,
        odd=(range(31), None),
        parcels=(ids, broken),
        roads=(ids, affine(shapes, (0, 1, 1, 0))),
        taxes=([*ids[:-1], 0], None),
    )
    options = {"ledger": folder / "runs.db", "report": folder / "report.html"}
    return folder, check(path, reference=reference, id_column="code", **options)


@pytest.mark.parametrize("from_ledger", [False, True])
def test_a_delivery_has_one_page_with_a_part_for_each_layer(delivered, cli, opened, from_ledger):
    path = delivered[0] / "report.html"
    if from_ledger:
        cli("show", "--ledger", delivered[0] / "runs.db", "--report", path := "shown.html")
    page = opened(path, width=390)
    assert (page.locator("h1").count(), page.get_by_text("Decide").count()) == (1, 1)
    assert page.locator("#layers td:first-child").all_inner_texts() == [
        "skip parcels",
        "skip roads",
        "skip taxes",
        f"pass {ODD}",
        "pass zones",
    ]
    parcels, roads, taxes, odd = page.locator("details.layer").all()  # zones has nothing to show
    fix = page.locator(".cause", has_text="Likely cause in roads").locator("pre").inner_text()
    assert ("--layer roads" in fix, "new_roads_fixed.gpkg" in fix) == (True, True)

    parcels.locator(".offenders a[href='#map']").first.click()
    svg = parcels.locator(".maps svg")
    assert middle(svg.locator(".pin.chosen")) == pytest.approx(middle(svg), abs=1)
    assert parcels.locator(".picked").inner_text().startswith("p4: self-intersection")
    assert roads.locator(".chosen").count() == 0

    assert taxes.locator(".map").count() == 0
    assert taxes.locator(".offenders tbody td:visible").first.inner_text() == "t0"
    assert "where" not in taxes.locator(".offenders").first.inner_text()

    assert not odd.locator(".changed").is_visible()
    page.get_by_role("link", name=ODD).click()
    assert odd.locator(".changed tbody td:visible").all_inner_texts() == ["o30", "new"]
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 390


def test_the_terminal_has_a_line_for_each_layer_and_the_layer_of_each_row(delivered, cli):
    shown = cli("show", "--ledger", delivered[0] / "runs.db").out
    lines = [re.split(r"  +", line.strip()) for line in shown.splitlines()]
    layers = lines[lines.index(["Layers:"]) + 1 :][:5]
    assert [line[:2] for line in layers[:3]] == [["skip", n] for n in ("parcels", "roads", "taxes")]
    assert layers[0][4].startswith("validity: 1 of 30 features")
    assert layers[3:] == [
        ["pass", ODD, "31 rows", "1 new"],
        ["pass", "zones", "30 rows", "unchanged"],
    ]
    assert "Likely cause in roads: These coordinates have x and y swapped" in shown
    assert ["parcels", "p4", "self-intersection"] in [line[:3] for line in lines]
    assert [ODD, "o30"] in lines
    as_json = cli("show", "--ledger", delivered[0] / "runs.db", "--format", "json").json
    assert [row["id"] for row in as_json["layers"][ODD]["changed_rows"]] == ["o30"]


def test_forty_layers_get_little_more_than_one_and_a_held_one_keeps_its_detail(delivered):
    held, changed = (delivered[1].layers[name] for name in ("parcels", ODD))
    for count in (1, 20, 40):
        layers = [held] * count + [changed] * (40 - count)
        shares = [FOR_A_PAGE.for_layer(layer, layers).vertices for layer in layers]
        assert (shares[0], sum(shares) <= 180_000) == (120_000 // count, True)

"""The rows that are gone, new, moved and edited: on the page, and in `show`."""

from pathlib import Path

import numpy as np
import pytest
import shapely

from spatial_health import check
from spatial_health.outputs.changed_rows import _share
from tests.support.browser import MAIN_MAP, middle
from tests.support.layers import write_layer
from tests.support.town import affine, coverage

GONE = [f"P{number}" for number in range(30)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Of 400 buildings, 30 in the west are gone, one is new, one has moved and one is edited."""
    folder, cells = tmp_path_factory.mktemp("changes"), coverage(400)
    shapes = shapely.buffer(shapely.centroid(cells), 3, cap_style="square")
    shapes = shapes[np.argsort(shapely.bounds(shapes)[:, 0])]
    ids, owners = [f"P{number}" for number in range(400)], ["Secret"] * 400
    write_layer(folder / "old.parquet", shapes, id=ids, owner=owners)
    shapes[200] = affine(shapes[200], offset=(0, 12))
    shapes[29], ids[29], owners[300] = affine(shapes[100], offset=(20, 20)), "N1", "Private"
    write_layer(folder / "new.parquet", shapes[29:], id=ids[29:], owner=owners[29:])
    report = check(
        folder / "new.parquet",
        reference=folder / "old.parquet",
        id_column="id",
        ledger=str(folder / "runs.db"),
        batch_id="b",
        report=folder / "report.html",
    )
    assert report.verdict == "skip"
    return folder


def listed(page):
    return [
        row.split("\t")[:2] for row in page.locator(".changed tbody tr:visible").all_inner_texts()
    ]


def test_they_are_listed_and_can_be_searched(folder, cli, opened):
    assert cli("show", "--ledger", folder / "runs.db", "--report", "shown.html").code == 0
    for path in (folder / "report.html", "shown.html"):
        page = opened(path)
        rows = page.locator(".rows:has(.changed)")
        assert listed(page) == [[name, "gone"] for name in GONE[:8]]
        rows.get_by_text("Show more").click()
        others = [["N1", "new"], ["P200", "moved 12 m"], ["P300", "edited: owner"]]
        assert listed(page) == [*([name, "gone"] for name in GONE), *others]
        rows.locator("input").fill("p20")
        assert listed(page) == [["P20", "gone"], others[1]]
        rows.get_by_role("button", name="moved").click()
        assert listed(page) == [others[1]]
        rows.locator("input").fill("P7")
        assert rows.locator(".more").inner_text().strip() == "None of the 33 listed rows matches."
        assert "Secret" not in page.content()


def test_a_row_leads_to_its_shape_and_a_click_on_a_shape_names_it(folder, opened):
    page = opened(folder / "report.html")
    search, svg = page.locator(".rows:has(.changed) input"), page.locator(MAIN_MAP)
    search.fill("N1")
    page.click(".changed tr:visible a[href='#map']")
    assert middle(svg.locator(".new.areas")) == pytest.approx(middle(svg), abs=2)
    assert page.inner_text("#picked").startswith("N1: new, at 9.0")
    page.get_by_role("button", name="Everything").click()
    for style, said in (("moved", "P200: moved 12 m, at"), ("edited", "P300: edited: owner, at")):
        page.mouse.click(*middle(svg.locator(f"path.{style}")))
        assert page.inner_text("#picked").startswith(said)
    assert "mlat=51.4" in page.get_attribute("#picked a", "href")


def test_show_names_them(folder, cli):
    lines = cli("show", "--ledger", folder / "runs.db").out.splitlines()
    for heading, first in (
        ("Gone: 30 rows", "P0  9.0"),
        ("New: 1 row", "N1  9.0"),
        ("Moved: 1 row", "P200  moved 12 m  9.0"),
        ("Edited: 1 row", "P300  edited: owner  9.0"),
    ):
        assert lines[lines.index(heading) + 2].startswith(f"  {first}")
    rows = cli("show", "--ledger", folder / "runs.db", "--format", "json").json["changed_rows"]
    assert [row["id"] for row in rows] == [*GONE, "N1", "P200", "P300"]


def test_the_same_data_against_another_reference_does_not_borrow_the_list(folder, cli):
    options = {"id_column": "id", "ledger": "runs.db", "dataset": "d"}
    for batch_id, reference in (("same", "new.parquet"), ("held", "old.parquet")):
        check(folder / "new.parquet", reference=folder / reference, batch_id=batch_id, **options)
    for run in (1, 2):
        cli("show", "--ledger", "runs.db", "--run", run, "--report", f"{run}.html")
    assert ["Changed rows" in Path(f"{run}.html").read_text() for run in (1, 2)] == [False, True]


@pytest.mark.parametrize(
    ("counts", "share"), [([0, 0, 0, 0], 0), ([90, 5, 0, 0], 90), ([900, 2, 0, 500], 49)]
)
def test_a_common_kind_of_change_does_not_crowd_out_a_rare_one(counts, share):
    assert _share(counts, 100) == share

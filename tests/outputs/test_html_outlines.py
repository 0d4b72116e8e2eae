"""A map has the outlines around its offenders, and shows no fault that is not there."""

import numpy as np
import pytest
import shapely

from spatial_health import check
from spatial_health.diagnosis import sampling
from spatial_health.geo import ground, simplifying
from spatial_health.outputs import detail
from tests.support.browser import MAIN_MAP
from tests.support.layers import Store, write_layer
from tests.support.town import coverage

SMALL = detail.Detail(vertices=1500, near=3000, offenders=100, changed=100, close_ups=1)
# The share of a grid of pixels, around the middle of the map, that no fill of the batch covers.
UNCOVERED = """svg => {
  const fills = [...svg.querySelectorAll('.fill.batch path')], steps = [...Array(60).keys()];
  const points = steps.flatMap(x => steps.map(y =>
    new DOMPoint(svg.clientWidth / 2 - 150 + 5 * x, svg.clientHeight / 2 - 150 + 5 * y)));
  const covered = point => fills.some(fill => fill.isPointInFill(point) || fill.isPointInStroke(point));
  return points.filter(point => !covered(point)).length / points.length;
}"""


def winding(count):
    """A coverage whose borders wind, as real ones do."""
    edges = shapely.union_all(shapely.boundary(coverage(count)))
    edges = shapely.transform(
        shapely.segmentize(edges, 2), lambda xy: xy + 4 * np.sin(xy[:, ::-1] / 7)
    )
    return shapely.get_parts(shapely.polygonize(shapely.get_parts(edges)))


def test_simplified_neighbours_still_share_their_borders():
    cells = winding(40)
    needed = simplifying.needed(cells, 1000)
    simpler = simplifying.reduced(cells, needed.vertices)
    assert shapely.get_num_coordinates(simpler).sum() <= 1000
    assert shapely.hausdorff_distance(cells, simpler).max() <= 2 * needed.tolerance
    whole = shapely.union_all(shapely.make_valid(simpler))
    assert (whole.geom_type, len(whole.interiors)) == ("Polygon", 0)
    assert simplifying.needed(cells, 100) is None


def test_holes_lines_and_points_survive_simplifying():
    ring = shapely.Point(0, 0).buffer(100, 64).difference(shapely.Point(0, 0).buffer(50, 64))
    speck = shapely.Point(200, 0).buffer(0.01)
    shapes = np.array([shapely.MultiPolygon([speck, ring]), ring.exterior, shapely.Point(1, 2)])
    parts, owners = ground.parts_of(
        simplifying.reduced(shapes, simplifying.needed(shapes, 120).vertices)
    )
    assert [part.geom_type for part in parts] == ["Point", "Polygon", "LineString", "Point"]
    assert (owners.tolist(), parts[1].area) == ([0, 0, 1, 2], pytest.approx(ring.area, rel=0.03))


@pytest.mark.parametrize("kind", ["shared vertices", "other vertices", "loaded twice", "thinned"])
def test_a_coverage_is_drawn_without_slivers_or_holes(opened, monkeypatch, kind):
    monkeypatch.setattr(detail, "FOR_A_PAGE", SMALL)
    cells = winding(60)
    if kind == "other vertices":
        cells = np.array([shapely.affinity.translate(c, n * 1e-6) for n, c in enumerate(cells)])
    elif kind == "loaded twice":
        cells = np.concatenate([cells, cells[:20]])
    elif kind == "thinned":  # while it is read, since it has too many vertices to keep
        monkeypatch.setattr(sampling, "SAMPLE_VERTICES", 2000)
    check(write_layer("a.parquet", cells), report="report.html")
    page = opened()
    assert page.locator(MAIN_MAP).evaluate(UNCOVERED) == 0
    assert "Outlines are simplified by up to about" in page.inner_text("#sampled")


@pytest.mark.parametrize(
    ("kind", "read_again"), [("parquet", False), ("parquet", True), ("table", True)]
)
def test_each_listed_offender_of_a_large_layer_is_drawn_among_its_neighbours(
    shared_db, opened, monkeypatch, kind, read_again
):
    store = Store(kind, shared_db)
    monkeypatch.setattr(detail, "FOR_A_PAGE", SMALL)
    monkeypatch.setattr(sampling, "MOST_OUTLINES", 0 if read_again else 1000)
    cells, zones = coverage(1000), np.where(np.arange(1000) % 10, "a", "b")
    store.check(
        store.put(cells, zone=zones), expect={"allowed": {"zone": ["a"]}}, report="report.html"
    )
    page = opened()
    svg, links = page.locator(MAIN_MAP), page.locator(".offenders a[href='#map']")
    assert "as dots" in page.inner_text("#sampled")
    assert 25 < links.count() < 100  # as many as there is room for
    for link in (links.first, links.nth(10), links.last):
        link.dispatch_event("click")
        own = cells[int(link.text_content()) - 1]
        assert svg.locator(".faulty.areas").evaluate(
            "path => path.isPointInFill(new DOMPoint(path.parentNode.clientWidth / 2, 230))"
        )
        outlined = svg.locator(".batch.areas").get_attribute("d").count("M")
        assert outlined >= shapely.intersects(cells, own).sum()
        assert svg.locator(".fill.batch").count() == 0  # or the other rows would look like gaps

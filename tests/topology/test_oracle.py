"""Both engines against brute force: every pair of rows, and the union of all."""

from itertools import combinations

import geopandas
import numpy as np
import pytest
import shapely

from spatial_health.sources import reading
from spatial_health.topology import gaps, overlaps
from tests.support.town import affine, coverage

WIDTH, AREA = 0.5, 1.0
BOTH = {"no_overlaps": True, "no_gaps": True}


@pytest.fixture(autouse=True)
def _small_partitions(monkeypatch):
    """So that most neighbours are in different chunks, and in different blocks."""
    monkeypatch.setattr(reading, "MAX_CHUNK_ROWS", 17)
    monkeypatch.setattr(overlaps, "_BLOCK", 8)
    monkeypatch.setattr(gaps, "_BLOCK", 8)


def damaged(seed):
    chance, cells = np.random.default_rng(seed), list(coverage(120, seed))
    for _ in range(chance.integers(0, 7)):
        i = chance.integers(len(cells))
        cell = cells[i]
        cells[i : i + 1] = [
            [],
            [cell, cell],
            [cell, cell.centroid.buffer(4)],
            [affine(cell, offset=chance.uniform(-12, 12, 2))],
            [cell.buffer(chance.choice([-3, -0.05, 0.05, 3]), join_style="mitre")],
            [cell.difference(cell.centroid.buffer(3))],
            [cell.segmentize(7).reverse()],
            [shapely.multipolygons([cell, affine(cell, offset=(5000, 0))])]
            if cell.geom_type == "Polygon"
            else [],
        ][chance.integers(8)]
    if seed % 4 == 3:  # a second sheet, whose inner cells share every edge too
        cells += list(affine(coverage(40, seed + 1), offset=(200, 200)))
    return chance.permutation(np.array(cells, dtype=object))


def counts(piece, slack):
    return piece.area > AREA * slack and not piece.buffer(-WIDTH * slack / 2).is_empty


def brute_overlaps(cells, slack):
    pairs = combinations(enumerate(cells, 1), 2)
    return {
        (i, j) for (i, a), (j, b) in pairs if a.intersects(b) and counts(a.intersection(b), slack)
    }


def brute_gaps(cells):
    covered = shapely.union_all(shapely.buffer(cells, WIDTH / 2))
    outside, *holes = sorted(
        shapely.get_parts(covered.envelope.buffer(9999) - covered), key=lambda hole: -hole.area
    )
    assert outside.area > 1e8
    return [hole for hole in holes if counts(hole.buffer(WIDTH / 2), 1)]


def found(store, cells, expect):
    report = store.check(store.put(cells), expect=expect, offenders="faults.gpkg")
    if not report.check("topology").counts:
        return report, []
    return report, list(geopandas.read_file("faults.gpkg", layer="topology").itertuples())


@pytest.mark.parametrize("seed", range(16))
def test_overlaps_and_gaps(store, seed):
    cells = damaged(seed)
    report, faults = found(store, cells, BOTH)
    pairs = [
        tuple(sorted((int(f.source_id), int(f.other_id)))) for f in faults if f.reason != "gap"
    ]
    # Ground metres are not quite those of the map, so a sliver at the very limit may go either way.
    assert brute_overlaps(cells, 1.01) <= set(pairs) <= brute_overlaps(cells, 0.99)
    assert len(pairs) == len(set(pairs))
    holes, expected = [f.geometry for f in faults if f.reason == "gap"], brute_gaps(cells)
    assert len(holes) == len(expected)
    assert all(shapely.contains(holes, hole.point_on_surface()).sum() == 1 for hole in expected)
    assert (report.check("topology").verdict == "skip") == bool(pairs or holes)


@pytest.mark.parametrize("seed", range(6))
def test_undershoots(store, seed):
    chance = np.random.default_rng(seed)
    lines = shapely.get_parts(
        shapely.line_merge(shapely.union_all(shapely.boundary(coverage(40, seed))))
    )
    for i in chance.choice(len(lines), 12, replace=False):
        xy = shapely.get_coordinates(lines[i])
        along = (xy[1] - xy[0]) / np.linalg.norm(xy[1] - xy[0])
        xy[0] += along * chance.choice([0.004, 0.3, 0.8, 5]) if lines[i].length > 20 else 0
        lines[i] = shapely.linestrings(xy)
    expected = []
    for i, line in enumerate(lines):
        others = np.delete(lines, i)
        for end in shapely.get_parts(line.boundary):
            crosses = shapely.dwithin(end, shapely.intersection(line, others), 1).any()
            expected += [i + 1] * bool(
                0.01 < shapely.distance(end, others).min() <= 1 and not crosses
            )
    _, faults = found(store, lines, {"no_undershoots": True})
    assert sorted(int(fault.source_id) for fault in faults) == expected != []

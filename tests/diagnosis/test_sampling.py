import numpy as np
import pytest
import shapely

from spatial_health.diagnosis.sampling import FeatureSample
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.crs import from_srid
from spatial_health.geo.rows import assess


@pytest.mark.parametrize("spread", [(1000, 1000), (1000, 0), (0, 0)])
@pytest.mark.parametrize("size", [0, 5, 2000])
def test_the_hull_is_that_of_all_rows_though_few_are_parsed(spread, size):
    chance, sample = np.random.default_rng(0), FeatureSample()
    corners = chance.normal(size=(900, 1, 2)) * spread + chance.uniform(0, size, (900, 3, 2))
    shapes = shapely.linestrings(corners)
    for some in np.array_split(shapes, 3):
        rows = assess(Chunk(shapes=shapely.to_wkb(some), row=None, crs=from_srid(25832)))
        sample.add(rows, rows.indices)
    found, whole = (
        shapely.multipoints(xy).convex_hull for xy in (sample.hull, corners.reshape(-1, 2))
    )
    assert found.equals(whole)

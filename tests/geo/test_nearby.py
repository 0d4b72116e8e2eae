import numpy as np

from spatial_health.geo import nearby


def test_a_tree_with_a_large_stack_finds_the_same_neighbours():
    chance = np.random.default_rng(0)
    points = np.where(chance.random((5000, 1)) < 0.8, (0.5, 0.5), chance.random((5000, 2)))
    probes = np.vstack([chance.random((200, 2)), (0.5, 0.5)])
    distances, which = nearby.Tree(points).nearest(probes, 3)
    apart = np.linalg.norm(probes[:, np.newaxis] - points, axis=2)
    assert np.allclose(distances, np.sort(apart)[:, :3], rtol=2e-3)
    assert np.allclose(distances, np.take_along_axis(apart, which, axis=1))

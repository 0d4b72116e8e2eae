"""What the sources share whose rows pass through this process."""

from collections.abc import Generator
from contextlib import closing
from functools import partial

from spatial_health.common.parallel import on_all_cores
from spatial_health.geo.chunk import Chunk
from spatial_health.geo.rows import assess
from spatial_health.measures.base import Request
from spatial_health.model.profile import Profile, merge_profiles
from spatial_health.model.tiles import Tile


def measure_stream(parts: Generator[Chunk | Tile, None, None], request: Request) -> Profile:
    """Run the kernels on all cores, and merge what they find."""
    with closing(parts):
        profile = merge_profiles(on_all_cores(partial(_measure, request), parts))
    return profile if profile.states else request.of_nothing()


def _measure(request: Request, part: Chunk | Tile) -> Profile:
    return request.of_tile(part) if isinstance(part, Tile) else request.of_rows(assess(part))

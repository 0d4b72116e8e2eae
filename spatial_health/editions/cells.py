"""A tile's *cells*: a sample of its pixels or points on a grid.

The cells are an array of shape (bands, rows, columns), with north-west first and NaN for no data.
They are real values, so they are stored in the tile's edition, and never in its profile.
"""

import io
import zlib

import numpy as np

from spatial_health.editions.measure import CELLS, edition_of
from spatial_health.geo.arrays import Floats, Indices
from spatial_health.model.profile import Profile

SIDE = 64
"""The most rows or columns of cells. A smaller raster has one cell for each pixel."""


@np.errstate(over="ignore")
def packed(cells: Floats) -> bytes:
    np.save(file := io.BytesIO(), cells.astype(np.float32))
    return zlib.compress(file.getvalue(), level=1)


def unpacked(data: bytes) -> Floats:
    return np.asarray(np.load(io.BytesIO(zlib.decompress(data))), float)


def stored_in(profile: Profile) -> dict[str | None, bytes]:
    """The packed cells by tile name. A private or migrated edition has none."""
    if not ((edition := edition_of(profile)) and CELLS in edition.schema.names):
        return {}
    names = edition.names(np.arange(len(edition)))
    return dict(zip(names, edition.values(CELLS).to_pylist(), strict=True))


def spaced(count: int, among: int, offsets: Floats | float = 0.5) -> Indices:
    """One index from each of `count` equal runs, at these offsets within them.

    They are symmetric, so a mirrored raster has the same cells.
    """
    found = ((np.arange(count) + offsets) * among / count).astype(np.intp)
    return np.where(np.arange(count) < count / 2, found, among - 1 - found[::-1])


def resampled(cells: Floats, rows: int, columns: int) -> Floats:
    return cells[..., spaced(rows, cells.shape[-2])[:, None], spaced(columns, cells.shape[-1])]

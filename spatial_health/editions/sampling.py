"""Consistent sampling by a hash of id, or else location. Must match sql/postgis/facts/draw.sql."""

import hashlib
from typing import Any

import numpy as np

from spatial_health.common import arrow
from spatial_health.geo.arrays import Mask, Points
from spatial_health.measures import meaning

PRIME = 2**31 - 1
# Locations snap to a grid of 2^-12 units, offset so that no round number is on a cell edge.
CELLS_IN_A_UNIT, CELL_OFFSET, CELL_SPREAD = 4096, 0.37, 1009
DIGITS = "^[0-9]{1,18}$"


def is_sampled(ids: Any, centres: Points, rate: float) -> Mask:
    """A mask of the sampled rows. `ids` is an Arrow array, or None without an `id_column`."""
    numbers = np.zeros(len(centres), np.int64)
    if centres.size:
        x, y = np.floor(centres.T * CELLS_IN_A_UNIT + CELL_OFFSET)
        numbers = np.abs(np.nan_to_num(x * CELL_SPREAD + y)).astype(np.int64)
    if ids is not None:
        texts = meaning.as_ids(ids)
        is_whole = meaning.matching(texts.fill_null(""), DIGITS)
        numbers[is_whole] = texts.filter(is_whole).cast("int64").to_numpy()
        is_text = arrow.valid(texts) & ~is_whole
        own = texts.filter(is_text).cast("large_binary").to_pylist()
        digests = b"".join(hashlib.sha256(text).digest()[:4] for text in own)
        numbers[is_text] = np.frombuffer(digests, ">u4")
    # Squaring breaks up the patterns of serial numbers and of grids.
    numbers = (numbers % PRIME * 1_103_515_245 + 12_345) % PRIME
    return np.asarray(numbers * numbers % PRIME < rate * PRIME)

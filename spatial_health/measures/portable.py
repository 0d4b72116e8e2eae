"""A hash of a layer that is the same in every format, so that a hold follows its data into another.

It is coarser than the checksum, since formats round coordinates and have other types.
"""

import zlib

from spatial_health.common.names import ID_COLUMNS, LOADER_IDS, plain_name
from spatial_health.measures.checksum import CHECKSUM
from spatial_health.measures.statistics import STATISTICS
from spatial_health.measures.summaries import SUMMARIES, has_summaries
from spatial_health.model.places import MAX_LONGITUDE
from spatial_health.model.profile import Profile

# Coordinates count to about 5 cm, and sizes to about 0.3%.
_CELLS_IN_A_DEGREE, _CELLS_IN_A_METRE, _STEPS_IN_A_DOUBLING = 2**21, 16, 256
_SHORTEST_NAME = 8
"""A Shapefile keeps at least this much of a column's name."""


def with_portable_hash(profile: Profile) -> Profile:
    """Tiles have none, since their checksum is of their values already."""
    if profile.tiles or not (profile.features and has_summaries(profile)):
        return profile
    own = profile[CHECKSUM].model_copy(update={"portable": (_portable_hash(profile),)})
    return Profile(states={**profile.states, CHECKSUM.name: own})


def _portable_hash(profile: Profile) -> str:
    import numpy as np

    from spatial_health.common.hashing import mixed
    from spatial_health.geo.crs import srid_of
    from spatial_health.measures.summary_table import CELL_OFFSET, COLUMN

    table = profile[SUMMARIES].table
    x, y, size, height = (
        table[name].to_numpy().astype(float, copy=False) for name in ("x", "y", "size", "height")
    )
    is_large = np.fmax.reduce(np.abs(x), initial=0) > 2 * MAX_LONGITUDE
    cells = _CELLS_IN_A_METRE if is_large else _CELLS_IN_A_DEGREE
    sizes = np.log2(size, out=np.zeros(len(size)), where=size > 0) * _STEPS_IN_A_DOUBLING
    shapes = mixed(table["vertices"].to_numpy() * np.uint64(256) + table["direction"].to_numpy())
    for numbers in (x * cells, y * cells, sizes, height * _CELLS_IN_A_METRE):
        steps = np.floor(numbers + CELL_OFFSET)
        steps[np.isnan(steps)] = 0
        shapes = mixed(shapes + steps.view(np.uint64))
    total = int(shapes.sum())
    for column in (name for name in table.column_names if name.startswith(COLUMN)):
        if not is_added_id(name := column.removeprefix(COLUMN), profile):
            weight = zlib.crc32(plain_name(name)[:_SHORTEST_NAME].encode(errors="replace"))
            total += weight * int(shapes @ table[column].to_numpy().astype(np.uint64))
    crs = profile.frame and (srid_of(profile.frame) or profile.frame.label)
    facts = repr((profile.features, profile.bad_rows, crs)).encode()
    return f"{(total + zlib.crc32(facts)) % 2**64:016x}"


def is_added_id(column: str, profile: Profile) -> bool:
    """Whether a format or a loader made it, as a row's number or as a GeoJSON feature's id."""
    name = column.casefold()
    if name in LOADER_IDS or (name == "id" and "json" in (profile.format or "")):
        return True
    own = profile[STATISTICS].by_name.get(column) if STATISTICS in profile else None
    return name in ID_COLUMNS and bool(own and own.numbers_rows)

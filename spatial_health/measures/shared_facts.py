"""The SQL of the facts about a row that several measures use. `geo/rows.py` has them for files."""

import zlib
from collections.abc import Callable
from typing import Any

from spatial_health.geo.faults import MALFORMED_PATTERN
from spatial_health.measures.base import Column, Table
from spatial_health.model.places import Crs

SIZE_FACTS = {
    "vertices": "ST_NPoints(:geometry)",
    "size": """CASE ST_GeometryType(:geometry) COLLATE "C"
        WHEN 'ST_Polygon' THEN ST_Area(:geometry) WHEN 'ST_MultiPolygon' THEN ST_Area(:geometry)
        WHEN 'ST_Point' THEN 0 WHEN 'ST_MultiPoint' THEN 0
        WHEN 'ST_LineString' THEN ST_Length(:geometry)
        WHEN 'ST_MultiLineString' THEN ST_Length(:geometry)
    END""",
}
WELL_FORMED = f"(finding IS NULL OR finding !~* '{MALFORMED_PATTERN}')"
# Rows are sampled by blocks of about 30 m. A scan cannot look up each row's CRS, so coordinates
# up to this size are taken for degrees.
DEGREES_UP_TO = 360
BLOCK_DEGREES, BLOCK_UNITS = 2.0**-12, 2.0**5
_SPREAD = 1_000_003  # keeps a block's column from cancelling its row


def by_unit(sql: Callable[[float], str]) -> str:
    """An expression that depends on the size of a block, for either kind of coordinates."""
    small = f"abs(x) <= {DEGREES_UP_TO}::float8 AND abs(y) <= {DEGREES_UP_TO}::float8"
    return f"CASE WHEN {small} THEN {sql(BLOCK_DEGREES)} ELSE {sql(BLOCK_UNITS)} END"


def _block(size: float) -> str:
    return f"floor(x * {1 / size}::float8) * {_SPREAD}::float8 + floor(y * {1 / size}::float8)"


BLOCK_HASH = {
    "block_hash": f"CASE WHEN x IS NOT NULL THEN hashint8(({by_unit(_block)})::bigint) END"
}


def like_degrees(centres: Any) -> Any:
    return (abs(centres) <= DEGREES_UP_TO).all(axis=1)


def block_hashes(centres: Any) -> Any:
    import numpy as np

    from spatial_health.common import hashing

    sizes = np.where(like_degrees(centres), BLOCK_DEGREES, BLOCK_UNITS)
    column, row = np.floor(centres.T / sizes)
    return hashing.of_integers((column * _SPREAD + row).astype(np.int64))


_HASHES = {
    **dict.fromkeys(("int2", "int4", "int8"), "hashint8({})"),
    **dict.fromkeys(("float4", "float8"), "hashfloat8({})"),
    "numeric": "hash_numeric({})",
    "timestamp": "timestamp_hash({})",
    "timestamptz": "timestamp_hash({} AT TIME ZONE 'UTC')",
    "date": "timestamp_hash({})",
}


def attribute_facts(table: Table) -> dict[str, str]:
    """`attributes` is a number that stands for all of a row's."""

    def term(column: Column) -> str:
        value = _HASHES.get(column.type, 'hashtext({}::text COLLATE "C")').format(column.sql)
        return f"coalesce({value}, 0) * {zlib.crc32(column.name.encode()) % 2**20 | 1}::bigint"

    terms = [term(column) for column in table.columns if not column.generated]
    return {"attributes": " + ".join(terms) or "0::bigint"}


def crs_number(crs: Crs) -> int:
    """Stands for a CRS in a packed state. The profile's groups have the CRS itself."""
    return zlib.crc32(crs.label.encode(errors="replace"))

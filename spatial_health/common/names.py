"""Column names as users write them."""

import operator
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from spatial_health.common.dates import without_dates

GEOMETRY_NAMES = ("geom", "geometry")
"""In expectations and rules these mean the geometry, unless a column has that name."""
ID_COLUMNS = ("id", "fid", "gid", "ogc_fid", "objectid")
"""Fallback id columns for when there is no primary key, best first."""
LOADER_IDS = ("fid", "ogc_fid", "gml_id")
"""The id columns that GDAL adds on export."""
_NAME_WORDS = {"name", "label", "title", "nom", "nombre", "nome", "naam", "namn", "navn", "nazwa"}
_COPY = re.compile(r"( ?\(\d+\)|[-_ ]+(copy( \d+)?|v\d+))+(?=(\.\w+)*/?$)", re.IGNORECASE)


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def find_column(wanted: str | None, names: Sequence[str]) -> str | None:
    """The column that an option means. Loaders often change the case of a name."""
    if not wanted:
        return None
    if (plain := wanted.strip().strip('"')) and plain in names:
        return plain
    return {name.strip().casefold(): name for name in names}.get(plain.casefold())


def unused_name(name: str, taken: Iterable[str]) -> str:
    """`name`, with underscores added until it differs from all `taken` by more than case."""
    folded = {other.lower() for other in taken}
    while name.lower() in folded:
        name += "_"
    return name


def compared_columns(names: Sequence[str], ignore: Collection[str]) -> list[str]:
    """Without the columns that the user ignores, and the ids that a loader has added."""
    left_out = {find_column(name, names) for name in (*ignore, *LOADER_IDS)}
    return [name for name in names if name not in left_out]


def label_column(stated: str | None, names: Sequence[str]) -> str | None:
    """The column with a row's display name: the stated one, or the one most like `name`."""
    if stated:
        return find_column(stated, names)
    words = {name: re.split(r"[\W_]+", name.casefold()) for name in names}
    fitting = [name for name in names if {*words[name]} & _NAME_WORDS]
    return min(fitting, key=lambda name: len(words[name]), default=None)


def is_private(column: str, private: Collection[str], id_column: str | None) -> bool:
    """`*` matches every column except the id, which reports need to identify rows."""
    if "*" in private and not find_column(id_column, [column]):
        return True
    return any(same_columns([name], [column])[name] for name in private)


def plain_name(layer: str) -> str:
    """Normalise a name as loaders do: `Tax-Parcels` becomes `tax_parcels` in PostGIS."""
    return re.sub(r"\W", "_", layer.strip().casefold())


def undated(name: str) -> str:
    return without_dates(name).strip("-_. ") if without_dates(name) != name else name


def of_original(path: str) -> str:
    """Strip a copy or version suffix, as in `lots (1).gpkg` and `lots_v2.gpkg`."""
    return _COPY.sub("", path)


def find_layer(wanted: str, names: Sequence[str]) -> str | None:
    """Find a layer by name, ignoring case, punctuation and a date in `wanted`."""
    if found := find_column(wanted, names):
        return found
    spellings = plain_name(wanted), plain_name(undated(wanted))
    alike = [name for name in names if plain_name(name) in spellings]
    return alike[0] if len(alike) == 1 else None


def same_columns(earlier: Sequence[str], later: Sequence[str]) -> dict[str, str | None]:
    """Map each earlier column to its later name, allowing for case, punctuation and truncation."""
    found = {name: find_column(name, later) for name in earlier}
    rest = [name for name in later if name not in found.values()]
    for is_same in (operator.eq, _is_truncated, _is_truncated_and_numbered):
        for name in [name for name, own in found.items() if own is None]:
            if own := next((n for n in rest if is_same(plain_name(name), plain_name(n))), None):
                found[name] = own
                rest.remove(own)
    return found


def _is_truncated(*names: str) -> bool:
    """A Shapefile truncates column names to 10 bytes."""
    short, long = sorted(names, key=len)
    return long.encode(errors="replace")[:10].decode(errors="ignore") == short


def _is_truncated_and_numbered(*names: str) -> bool:
    """If truncated names collide, GDAL numbers all but the first: `populati_1`."""
    short, long = sorted(names, key=len)
    return bool(re.fullmatch(r".{8}[_\d]\d", short)) and len(long) > 10 and long[:8] == short[:8]

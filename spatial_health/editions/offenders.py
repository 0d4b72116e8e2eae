"""Converts between an edition's rows and the offenders that reports list."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spatial_health.common import lazy_polars as pl
from spatial_health.common.names import ID_COLUMNS, find_column
from spatial_health.editions.edition import Edition
from spatial_health.geo.arrays import Indices
from spatial_health.measures import meaning
from spatial_health.model.rows import Offender, position_label

_NUMBERED = re.compile(r"(?:earlier )?row (\d{1,15})")


def first_rows(edition: Edition, rows: Indices, most: int) -> Indices:
    """The first `most` rows: in file order, or by id for a table, which has no stable order."""
    if (edition["position", rows] >= 0).all():
        return rows[:most]
    ids = pl.DataFrame({"id": edition.array("id", rows).cast(pa.string()), "row": rows})
    order = [pl.col("id").str.len_bytes(), "id"]
    return ids.bottom_k(most, by=order).sort(order)["row"].to_numpy()


def rows_named(edition: Edition, names: Collection[str]) -> Indices:
    """The rows whose id or row number may match one of these names from a report."""
    numbers = [int(found[1]) for name in names if (found := _NUMBERED.fullmatch(name))]
    ids = meaning.as_ids(edition.array("id"))
    has_id = pc.is_in(ids, pa.array([*names], ids.type)).to_numpy(zero_copy_only=False)
    return np.flatnonzero(has_id | np.isin(edition["position"] + 1, numbers))


def offenders_of(
    edition: Edition, rows: Indices, reason: str, *, as_earlier: bool = False
) -> Iterator[Offender]:
    """Yield an `Offender` per row. With `as_earlier`, "row 7" is labelled "earlier row 7"."""
    has_ids = edition.id_column or any(find_column(n, edition.attributes) for n in ID_COLUMNS)
    files = edition.array("file", rows).to_pylist()
    positions = edition["position", rows].tolist()
    for name, file, position, (x, y) in zip(
        edition.names(rows), files, positions, edition.points(rows).tolist(), strict=True
    ):
        numbers = position_label(position), *(() if has_ids else (str(position + 1),))
        own = f"earlier {numbers[0]}" if as_earlier and name in numbers else name
        location = None if np.isnan(x) else (x, y)
        yield Offender(
            id=own, file=file, position=max(position, 0), reason=reason, location=location
        )

"""The rows of an edition that repeat another, in whole or in part. Of equal ones, the first does not."""

import numpy as np

from spatial_health.common.grouping import among, repeats
from spatial_health.compare.edition import Edition
from spatial_health.geo.arrays import Indices


def copies(edition: Edition) -> Indices:
    rows = edition.crowded if edition.profile.has_geometry else np.arange(len(edition))
    ids = edition.id_keys[rows] if edition.id_column else np.uint64(0)
    return np.asarray(rows[repeats(edition.geometry_keys(rows) + edition["values"][rows] + ids)])


def of_geometries(edition: Edition) -> Indices:
    return np.asarray(edition.crowded[repeats(edition.geometry_keys(edition.crowded))])


def bursts(edition: Edition, repeated: Indices) -> float:
    """One event may leave many rows at one place. This is the variance that such groups add to a
    count of repeats, beyond that of single ones."""
    keys = edition.place_keys if edition.profile.has_geometry else edition["values"]
    counts = np.unique(keys[repeated], return_counts=True)[1]
    return float((counts * (counts - 1.0)).sum())


def of_ids(edition: Edition) -> Indices:
    return np.flatnonzero(edition.repeats_id) if edition.id_column else np.zeros(0, dtype=np.intp)


def without_id(edition: Edition) -> Indices:
    return np.flatnonzero(edition.id_keys == 0) if edition.id_column else np.zeros(0, dtype=np.intp)


def sharing_ids(edition: Edition, rows: Indices) -> Indices:
    """With every row that has one of their ids. Of a row's exact copies, one may stay."""
    unlike = rows[~np.isin(rows, copies(edition))]
    found = among(edition.id_keys, edition.id_keys[unlike])
    found[rows] = True
    return np.flatnonzero(found)


def fastest_growing_stack(edition: Edition, earlier: Edition | None) -> np.uint64 | None:
    """The key of the place that has gained the most rows, of those that have several."""
    places, counts = np.unique(edition.place_keys[edition.crowded], return_counts=True)
    if not len(places):
        return None
    if earlier:
        known = np.sort(earlier.place_keys)
        gained = counts - (known.searchsorted(places, "right") - known.searchsorted(places))
        counts = gained if gained.max() > 1 else counts
    return np.uint64(places[counts.argmax()])


def at_place(key: np.uint64 | None, edition: Edition) -> Indices:
    return np.zeros(0, dtype=np.intp) if key is None else np.flatnonzero(edition.place_keys == key)

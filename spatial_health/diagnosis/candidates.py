"""Finds the CRSs in PROJ's database that mislabelled coordinates might really be in.

Setting up a datum transformation takes up to 0.1 s, and a bare projection about 1 ms. So every
candidate is first tried without its datum, and only the few that come close are tried in full.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj
from pyproj.aoi import AreaOfInterest
from pyproj.database import query_crs_info
from pyproj.enums import PJType

from spatial_health.diagnosis.fitting import ReferenceFitter
from spatial_health.geo import geodesy
from spatial_health.geo.arrays import Points
from spatial_health.geo.crs import from_definition, from_srid, horizontal
from spatial_health.geo.nearby import transform
from spatial_health.model.places import Crs

# Degrees, Web Mercator, and the UTM zones of WGS 84, ETRS89 and NAD83.
_USUAL = ((4326, 3857), range(32601, 32761), range(25828, 25839), range(26901, 26924))
_NEXT_ZONE_DEGREES = 6
_MOST_PROJECTIONS = 700
_MOST_WITH_DATUM = 14
# The largest expected offset between a datum and WGS 84.
_DATUM_METERS = 2000


@contextmanager
def offline() -> Iterator[None]:
    """Turn off PROJ's network access, so that a diagnosis never downloads grids."""
    was_enabled = pyproj.network.is_network_enabled()  # type: ignore[attr-defined]
    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        pyproj.network.set_network_enabled(was_enabled)  # type: ignore[attr-defined]


def likely_systems(fitter: ReferenceFitter, subject: Points, authority: str) -> list[Crs]:
    """The CRSs for the reference's area that put the subject near it, common ones first."""
    plane, scores = fitter.plane, {}
    in_degrees = bool((np.abs(np.median(subject, axis=0)) <= 360).all())
    for code in sorted(_codes_covering(plane.crs, plane.box, authority, in_degrees), key=_unusual):
        if projection := _without_datum(f"{authority}:{code}"):
            probes = plane.place(from_srid(4326), transform(projection, subject[:30], "INVERSE"))
            if fitter.share_inside(probes, _DATUM_METERS) >= 0.8:
                scores[code] = fitter.nearest(probes, 0.5) if len(fitter.vertices) else 0
    allowed = 2 * min(scores.values(), default=0) + _DATUM_METERS
    close = [code for code, error in scores.items() if error <= allowed]
    systems = [from_definition(f"{authority}:{code}") for code in close[: 4 * _MOST_WITH_DATUM]]
    usable = [crs for crs in systems if crs.definition]
    datum = _datum(plane.crs)
    usable.sort(key=lambda crs: (_unusual(crs.srid), _datum(crs) != datum))
    return usable[:_MOST_WITH_DATUM]


def _unusual(code: int | None) -> bool:
    return not any(code in codes for codes in _USUAL)


def within_area_of_use(crs: Crs, points: Points) -> bool:
    """Whether most points, read as `crs`, lie in its area of use or in the next UTM zone."""
    if (area := horizontal(crs).area_of_use) is None:
        return True
    pad = _NEXT_ZONE_DEGREES if horizontal(crs).utm_zone else 1
    places = [geodesy.lon_lat(crs, point) for point in points[:30]]
    inside = [place and geodesy.in_area(area, *place, pad, 1) for place in places]
    return sum(map(bool, inside)) >= 0.5 * len(places)


def _datum(crs: Crs) -> str:
    datum = horizontal(crs).datum
    return datum.name.removesuffix(" ensemble") if datum else ""


@lru_cache(maxsize=16)
def _codes_covering(crs: Crs, box: geodesy.Box, authority: str, in_degrees: bool) -> list[int]:
    """CRS codes, sorted by coverage of the box, then by code: older CRSs are more common."""
    grid = [(x, y) for x in np.linspace(box[0], box[2], 5) for y in np.linspace(box[1], box[3], 5)]
    places = np.array([place for point in grid if (place := geodesy.lon_lat(crs, point))])
    if not len(places):
        return []
    lon = (places[:, 0] + 180) % 360 - 180
    lat = places[:, 1]
    pad = 0 if in_degrees else _NEXT_ZONE_DEGREES
    area = AreaOfInterest(
        max(lon.min() - pad, -180), lat.min(), min(lon.max() + pad, 180), lat.max()
    )
    kind = PJType.GEOGRAPHIC_2D_CRS if in_degrees else PJType.PROJECTED_CRS
    ranked = []
    for info in query_crs_info(authority, [kind], area):
        if (use := info.area_of_use) and info.code.isdigit():
            width = (use.east - use.west) % 360 or 360
            covered = ((lon - use.west) % 360 <= width) & (use.south <= lat) & (lat <= use.north)
            # Most worldwide geographic CRSs are realizations of WGS 84, so they go last.
            is_worldwide = in_degrees and width == 360 and info.code != "4326"
            ranked.append((is_worldwide, -round(float(covered.mean()) * 2), int(info.code)))
    return [code for *_, code in sorted(ranked)[:_MOST_PROJECTIONS]]


@lru_cache(maxsize=4096)
def _without_datum(code: str) -> Any:
    """A transformer from longitude and latitude to the CRS, with no datum shift."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pyproj warns that the datum is lost
            text = pyproj.CRS(code).to_proj4() or ""
        datum = "+type", "+towgs84", "+nadgrids"
        return _pipeline(" ".join(word for word in text.split() if not word.startswith(datum)))
    except pyproj.exceptions.ProjError:
        return None


@lru_cache(maxsize=4096)
def _pipeline(text: str) -> Any:
    return pyproj.Transformer.from_pipeline(text)

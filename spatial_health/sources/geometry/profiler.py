"""Reduces one chunk of WKB to a profile. sql/postgis/profile.sql does the same for a table."""

import zlib
from collections import Counter

import numpy as np
import shapely

from spatial_health import crs as crs_tools
from spatial_health.profile import (
    MAX_OFFENDERS,
    Crs,
    CrsGroup,
    Extent,
    Framed,
    Profile,
)
from spatial_health.sources import Extras
from spatial_health.sources.geometry import wkb
from spatial_health.sources.geometry.judging import Chunk, Judged, judge_chunk
from spatial_health.sources.geometry.screen import Floats, Indices, Objects
from spatial_health.survey import transform


def profile_chunk(chunk: Chunk, extras: Extras) -> Profile:
    in_frame = extras.frame is None or crs_tools.same(chunk.crs, extras.frame)
    judged = judge_chunk(chunk, bounds_suffice=in_frame)
    counted = Profile(
        features=len(chunk.wkb),
        faults=Counter(reason for reason, _ in judged.findings.values()),
        types={
            wkb.TYPE_NAMES[c]: int(n) for c, n in enumerate(np.bincount(judged.codes)) if c and n
        },
        groups=tuple(
            _group(judged, crs, rows, extras.frame) for crs, rows in judged.rows_by_crs.items()
        ),
        offenders=tuple(map(judged.offender, sorted(judged.findings)[:MAX_OFFENDERS])),
        checksum=sum(map(zlib.crc32, filter(None, chunk.wkb))) if extras.checksum else 0,
    )
    if tile := chunk.tile:
        types = {str(tile.kind): 1}
        return Profile(
            features=tile.features,
            types=types,
            groups=counted.groups,
            tiles=(tile,),
            checksum=tile.checksum,
        )
    return Profile().merge(counted)  # which puts its parts in order


def _group(judged: Judged, crs: Crs, rows: Indices, frame: Crs | None) -> CrsGroup:
    chunk, located = judged.chunk, rows[judged.located[rows]]
    first = chunk.row(int(rows[0]))
    if not len(located):
        return CrsGroup(crs=crs, features=len(rows), first=first)
    geometries, bounds = judged.geometries[located], judged.bounds[located]
    beyond = located[judged.beyond_degree_range(located)]

    straddles = (bounds[:, 0] < 0) & (bounds[:, 2] >= 0)
    straddlers = geometries[straddles]
    # A planar geometry in one piece covers x = 0; one in several may lie at both ends of the axis.
    unbroken = (shapely.get_num_geometries(straddlers) == 1) & (not chunk.spherical)
    xs = [bounds[~straddles][:, ::2].ravel(), shapely.get_coordinates(straddlers[~unbroken])[:, 0]]
    extent = _extent(bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0), np.concatenate(xs))
    if unbroken.any():
        extent = extent.model_copy(update={"west_max": 0.0, "east_min": 0.0})
    return CrsGroup(
        crs=crs,
        features=len(rows),
        in_degree_range=len(located) - len(beyond),
        beyond_degree_range=len(beyond),
        extent=extent,
        framed=_framed(geometries, crs, frame) if frame and crs.definition else None,
        first=first,
        first_beyond=chunk.row(int(beyond[0])) if len(beyond) else None,
    )


def _framed(geometries: Objects, crs: Crs, frame: Crs) -> Framed | None:
    if crs_tools.same(crs, frame) or (project := crs_tools.transformer(crs, frame)) is None:
        return None
    points = transform(project, shapely.get_coordinates(geometries))
    if not np.isfinite(points).all():
        return None
    return Framed(crs=frame, extent=_extent(points.min(axis=0), points.max(axis=0), points[:, 0]))


def _extent(least: Floats, most: Floats, xs: Floats) -> Extent:
    west, east = xs[xs < 0], xs[xs >= 0]
    return Extent(
        xmin=least[0],
        ymin=least[1],
        xmax=most[0],
        ymax=most[1],
        west_max=west.max() if len(west) else None,
        east_min=east.min() if len(east) else None,
    )

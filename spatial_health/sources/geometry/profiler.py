"""Reduces one chunk of WKB to a profile. sql/postgis/profile.sql does the same for a table."""

import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from spatial_health import crs as crs_tools
from spatial_health.profile import (
    DEGREE_SLACK,
    MAX_OFFENDERS,
    Crs,
    CrsGroup,
    Extent,
    Framed,
    Offender,
    Profile,
    Row,
    merge_profiles,
)
from spatial_health.sources import Extras, faults
from spatial_health.sources.geometry import sphere, wkb

Objects = NDArray[np.object_]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_SHAPELY_TO_WKB_CODE = np.array([1, 2, 2, 3, 4, 5, 6, 7, 0])  # the last is for -1: no geometry


@dataclass(frozen=True, kw_only=True)
class Chunk:
    wkb: Objects
    """Bytes, or None where the geometry is missing."""
    row: Callable[[int], Row]
    """Identifies the row at an index. Called for a few rows only."""
    crs: Crs
    """The CRS of rows that carry no SRID of their own."""
    spherical: bool = False


def profile_chunk(chunk: Chunk, extras: Extras) -> Profile:
    with np.errstate(all="ignore"):  # non-finite coordinates are findings, not accidents
        geometries, codes, srids, findings = _parse(chunk.wkb)
        bounds = shapely.bounds(geometries)
        _judge(geometries, bounds, findings, chunk.spherical)
        located = np.isfinite(bounds).all(axis=1)
        located[[i for i, (reason, _) in findings.items() if reason == faults.NON_FINITE]] = False

        present = np.not_equal(chunk.wkb, np.array(None))
        groups = []
        for srid in np.unique(srids[present]):
            rows = np.flatnonzero(present & (srids == srid))
            crs = crs_tools.from_srid(int(srid)) if srid > 0 else chunk.crs
            group = _group(chunk, crs, rows, rows[located[rows]], geometries, bounds, extras.frame)
            groups.append(Profile(groups=(group,)))

    offenders = tuple(
        Offender(
            **chunk.row(i).model_dump(),
            reason=findings[i][0],
            location=findings[i][1]
            or (faults.finite_point(*bounds[i, :2]) if located[i] else None),
        )
        for i in sorted(findings)[:MAX_OFFENDERS]
    )
    counted = Profile(
        features=len(geometries),
        faults=Counter(reason for reason, _ in findings.values()),
        types={wkb.TYPE_NAMES[c]: int(n) for c, n in enumerate(np.bincount(codes)) if c and n},
        offenders=offenders,
        checksum=sum(map(zlib.crc32, chunk.wkb[present])) if extras.checksum else 0,
    )
    return merge_profiles([counted, *groups])


def _parse(values: Objects) -> tuple[Objects, Indices, Indices, dict[int, sphere.Finding]]:
    # Only the six plain types go straight to GEOS: it raises on curves, even inside a collection.
    start = values.astype("S5").view(np.uint8).reshape(-1, 5).astype(np.intp)
    little_endian = start[:, 0] == 1
    declared = np.where(
        little_endian, start[:, 1] + 256 * start[:, 2], start[:, 4] + 256 * start[:, 3]
    )
    plain = (start[:, 0] <= 1) & (declared % 1000 >= 1) & (declared % 1000 <= 6)

    geometries = np.full(len(values), None, dtype=object)
    geometries[plain] = shapely.from_wkb(values[plain], on_invalid="ignore")
    codes = _SHAPELY_TO_WKB_CODE[shapely.get_type_id(geometries)]
    srids = np.maximum(shapely.get_srid(geometries), 0).astype(np.intp)
    findings: dict[int, sphere.Finding] = {}
    for i in np.flatnonzero(codes == 0).tolist():
        if values[i] is None:
            findings[i] = faults.MISSING, None
        elif (shape := wkb.read(values[i])) is None:
            findings[i] = faults.UNPARSEABLE, None
        else:
            geometries[i], srids[i] = shape.stand_in, max(shape.srid, 0)
            codes[i] = wkb.TYPE_CODES[shape.type_name.upper()]
            if shape.fault:
                findings[i] = shape.fault, None
    return geometries, codes, srids, findings


def _judge(
    geometries: Objects, bounds: Floats, findings: dict[int, sphere.Finding], spherical: bool
) -> None:
    """Add the faults of the geometries that could be built to `findings`."""
    unbuilt = set(findings)
    valid = shapely.is_valid(geometries)
    invalid = np.flatnonzero(~valid)
    for i, text in zip(invalid.tolist(), shapely.is_valid_reason(geometries[invalid]), strict=True):
        if i not in unbuilt:
            findings[i] = faults.from_geos(text)
    for i in np.flatnonzero(valid & np.isnan(bounds[:, 0])).tolist():
        findings.setdefault(i, (faults.EMPTY, None))
    if spherical:
        for i in np.flatnonzero(sphere.in_doubt(geometries, bounds, valid)).tolist():
            planar = findings.get(i)
            if i in unbuilt or (planar and planar[0] == faults.NON_FINITE):
                continue
            findings.pop(i, None)
            if finding := sphere.judge(geometries[i], planar):
                findings[i] = finding


def _group(
    chunk: Chunk,
    crs: Crs,
    rows: Indices,
    located: Indices,
    geometries: Objects,
    bounds: Floats,
    frame: Crs | None,
) -> CrsGroup:
    first = chunk.row(int(rows[0]))
    if not len(located):
        return CrsGroup(crs=crs, features=len(rows), first=first)
    geometries, bounds = geometries[located], bounds[located]
    beyond = located[(np.abs(bounds) > np.array([180, 90, 180, 90]) + DEGREE_SLACK).any(axis=1)]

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
    xs, ys = shapely.get_coordinates(geometries).T
    # pyproj takes a one-element array for a scalar, so the first vertex goes in twice.
    points = np.column_stack(project.transform(np.append(xs, xs[0]), np.append(ys, ys[0])))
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

"""Parses a chunk of WKB, and finds what is wrong with each row."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import shapely
from numpy.typing import NDArray

from spatial_health import crs as crs_tools
from spatial_health.profile import DEGREE_SLACK, Crs, Offender, Row, Tile
from spatial_health.sources import faults
from spatial_health.sources.geometry import screen, sphere, wkb
from spatial_health.sources.geometry.screen import Floats, Indices, Objects

_Result = TypeVar("_Result")
_TOO_SHORT_TO_OVERFLOW = 16 << 10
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
    tile: Tile | None = None
    """Set where the chunk's one row is the footprint of a raster or a point cloud."""


@dataclass(frozen=True)
class Judged:
    chunk: Chunk
    geometries: Objects
    """What GEOS can work with in each row's place, if anything."""
    codes: Indices
    """WKB type codes, or 0."""
    bounds: Floats
    located: NDArray[np.bool_]
    """The rows that have coordinates, all of them finite."""
    findings: dict[int, sphere.Finding]
    rows_by_crs: dict[Crs, Indices]
    """Leaves out the rows without a geometry."""

    def beyond_degree_range(self, rows: Indices) -> NDArray[np.bool_]:
        """Which of these rows reach past ±180/±90."""
        limits = np.array([180, 90, 180, 90]) + DEGREE_SLACK
        return np.asarray((np.abs(self.bounds[rows]) > limits).any(axis=1))

    def portable(self, index: int) -> bytes | None:
        """A row's geometry as WKB that GDAL can write, if it has one."""
        code, reason = self.codes[index], self.findings.get(index, ("",))[0]
        malformed = reason in (faults.TOO_FEW_POINTS, faults.UNCLOSED_RING, faults.NON_FINITE)
        # GDAL takes a malformed line or polygon as it is, but refuses a malformed curve.
        return None if not code or (code > 6 and malformed) else wkb.to_iso(self.chunk.wkb[index])

    def offender(self, index: int, reason: str | None = None) -> Offender:
        """The row with its own fault, or else with `reason`."""
        found, location = self.findings.get(index, (reason or "", None))
        corner = faults.finite_point(*self.bounds[index, :2]) if self.located[index] else None
        return Offender(
            **self.chunk.row(index).model_dump(), reason=found, location=location or corner
        )


def judge_chunk(chunk: Chunk, *, bounds_suffice: bool = False) -> Judged:
    """With `bounds_suffice`, rows that are plainly sound may be given no geometry."""
    count = len(chunk.wkb)
    codes, bounds = np.zeros(count, dtype=np.intp), np.zeros((count, 4))
    if bounds_suffice and not chunk.spherical:
        codes, bounds = screen.prove_sound(chunk.wkb)
    # The extent needs more than the bounds of a row that reaches across x = 0.
    rest = np.flatnonzero((codes == 0) | ((bounds[:, 0] < 0) & (bounds[:, 2] >= 0)))
    geometries, srids = np.full(count, None, dtype=object), np.zeros(count, dtype=np.intp)
    with np.errstate(all="ignore"):  # non-finite coordinates are findings, not accidents
        geometries[rest], codes[rest], srids[rest], found = _parse(chunk.wkb[rest])
        bounds[rest] = shapely.bounds(geometries[rest])
        if not chunk.tile:
            _judge(geometries[rest], bounds[rest], found, chunk.spherical)
    findings = {int(rest[i]): finding for i, finding in found.items()}
    located = np.asarray(np.isfinite(bounds).all(axis=1))
    located[[i for i, (reason, _) in findings.items() if reason == faults.NON_FINITE]] = False

    present = np.ones(count, dtype=bool)
    present[[i for i, (reason, _) in findings.items() if reason == faults.MISSING]] = False
    rows_by_crs: dict[Crs, Indices] = {}
    for srid in set(srids[present].tolist()):
        crs = crs_tools.from_srid(srid) if srid else chunk.crs
        rows = np.flatnonzero(present & (srids == srid))
        rows_by_crs[crs] = np.union1d(rows_by_crs[crs], rows) if crs in rows_by_crs else rows
    return Judged(chunk, geometries, codes, bounds, located, findings, rows_by_crs)


def on_all_cores(work: Callable[[Chunk], _Result], chunks: Iterable[Chunk]) -> Iterator[_Result]:
    """The results in order. Reading waits for the workers, which keeps memory bounded."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    # Once glibc has freed a block this large, it reuses memory for the chunks' arrays, rather than
    # have the system map and zero it afresh for each.
    np.empty(30 << 20, dtype=np.uint8)
    pending: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(cores, thread_name_prefix="spatial-health")
    try:
        for chunk in chunks:
            pending.append(pool.submit(work, chunk))
            if len(pending) > cores + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _parse(values: Objects) -> tuple[Objects, Indices, Indices, dict[int, sphere.Finding]]:
    # Only the six plain types go straight to GEOS: it raises on curves, even inside a collection.
    start = values.astype("S5").view(np.uint8).reshape(-1, 5).astype(np.intp)
    little_endian = start[:, 0] == 1
    declared = np.where(
        little_endian, start[:, 1] + 256 * start[:, 2], start[:, 4] + 256 * start[:, 3]
    )
    plain = (start[:, 0] <= 1) & (declared % 1000 >= 1) & (declared % 1000 <= 6)

    # GEOS reads members by recursion, so a multi-geometry nested in itself could overflow the stack.
    for i in np.flatnonzero(plain & (declared % 1000 >= 4)).tolist():
        plain[i] = len(values[i]) < _TOO_SHORT_TO_OVERFLOW or wkb.is_well_formed(values[i])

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

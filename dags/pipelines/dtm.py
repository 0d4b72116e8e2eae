"""A terrain model from one LiDAR tile, with the `pdal` program."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path, PurePosixPath
from typing import Any

NODATA = -9999
COMMAND_VARIABLE = "PDAL_COMMAND"
_NOT_NOISE = "Classification != 7 && Classification != 18 && Withheld == 0"
_UNNUMBERED_AS_ONLY_RETURN = [
    "NumberOfReturns = 0 WHERE ReturnNumber == 0",
    "ReturnNumber = 1 WHERE NumberOfReturns == 0",
    "NumberOfReturns = 1 WHERE NumberOfReturns == 0",
]


class UnusableTile(ValueError):
    """Trying again cannot help."""


def rasters_of(names: list[str]) -> dict[str, str]:
    """Each LAS or LAZ file among `names`, and the raster that is made of it."""
    tiles = [
        name
        for name in names
        if name.lower().endswith((".las", ".laz")) and not PurePosixPath(name).name.startswith(".")
    ]
    rasters = {name: f"{name[:-4]}.tif" for name in tiles}
    if not rasters:
        raise UnusableTile("there is no LAS or LAZ tile under the input prefix")
    if len(set(rasters.values())) < len(rasters):
        raise UnusableTile("two tiles differ only in their extension, and would share a raster")
    return rasters


def pipeline(
    tile: str, raster: str, settings: dict[str, float], xy: float, z: float
) -> list[dict[str, Any]]:
    """`xy` and `z` are the metres in one of the tile's units. Settings are in metres."""

    def scale(across: float, up: float) -> list[dict[str, Any]]:
        matrix = f"{across!r} 0 0 0 0 {across!r} 0 0 0 0 {up!r} 0 0 0 0 1"
        return [] if (xy, z) == (1, 1) else [{"type": "filters.transformation", "matrix": matrix}]

    smrf = {name: settings[name] for name in ("slope", "window", "threshold", "scalar")}
    return [
        # No `spatialreference` here: it would relabel the tile without a word.
        {"type": "readers.las", "filename": tile},
        # Noise lies far from the ground, and would pull the surface to it.
        {"type": "filters.expression", "expression": _NOT_NOISE},
        # SMRF refuses a tile in which only some points have their returns numbered.
        {"type": "filters.assign", "value": _UNNUMBERED_AS_ONLY_RETURN},
        *scale(xy, z),
        {"type": "filters.smrf", **smrf},
        *scale(1 / xy, 1 / z),
        {"type": "filters.range", "limits": "Classification[2:2]"},
        {
            "type": "writers.gdal",
            "filename": raster,
            "resolution": settings["resolution"] / xy,
            "output_type": "idw",
            "data_type": "float32",
            "nodata": NODATA,
            "gdalopts": "COMPRESS=DEFLATE,TILED=YES",
        },
    ]


def build(tile: Path, settings: dict[str, float]) -> Path:
    """Writes `dtm.tif` beside the tile. PDAL sees only that folder, so a container can mount it."""
    import laspy

    from spatial_health.geo import crs
    from spatial_health.sources.pointcloud import las_crs

    with laspy.open(tile) as file:
        found = las_crs.read(file.header)
    if not (found.crs.definition and found.metres_per_z and crs.horizontal(found.crs).is_projected):
        raise UnusableTile(f"the tile needs a projected CRS, but has {found.crs.label}")
    folder, raster = tile.parent, tile.with_name("dtm.tif")
    stages = pipeline(
        tile.name, raster.name, settings, crs.unit_size(found.crs), found.metres_per_z
    )
    (folder / "pipeline.json").write_text(json.dumps(stages), encoding="utf-8")

    # From the environment and not a Param, which would let whoever triggers a run choose a program.
    words = shlex.split(os.environ.get(COMMAND_VARIABLE) or "pdal")
    command = [word.replace("{workdir}", str(folder)) for word in words]
    try:
        done = subprocess.run(
            [*command, "pipeline", "pipeline.json"], cwd=folder, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise UnusableTile(
            f"{command[0]} is not installed: install PDAL, or set {COMMAND_VARIABLE}"
        ) from None
    if re.search("no (points|returns)", done.stderr, re.IGNORECASE) and not raster.exists():
        raise UnusableTile("the tile has no ground points")
    if done.returncode or not raster.exists():
        raise RuntimeError(
            f"pdal wrote no raster (exit code {done.returncode}): {done.stderr[-500:]}"
        )
    return raster


def describe(raster: Path) -> dict[str, Any]:
    """Facts for the manifest. Raises if the raster is empty, flat or otherwise bad."""
    import spatial_health

    report = spatial_health.check(raster, diagnose=False)
    if report.verdict != "pass":
        raise UnusableTile(f"its terrain model is bad: {report.why}")
    return {
        "crs": report.to_dict()["crs"],
        "nodata_ratio": round(report.metrics["gis.spatial.nodata_ratio"], 4),
    }

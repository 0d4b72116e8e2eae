"""Invented input for each DAG, with one bad item in each: `python -m pipelines.samples FOLDER DAY`."""

import sys
from datetime import date, timedelta
from pathlib import Path

import laspy
import numpy as np
import pyproj
import rasterio

from pipelines import pvdaq


def write_tile(
    path: Path,
    *,
    origin: tuple[float, float] = (500_000, 5_700_000),
    srid: int | None = 25832,
    unit: float = 1,
) -> Path:
    """A slope of 60 by 60 m, from 100 m up, with a house 8 m high. `unit` is in metres."""
    x, y = np.random.default_rng(0).uniform(0, 60, (2, 9000))
    z = 100 + 0.05 * x + 8 * ((abs(x - 30) < 5) & (abs(y - 30) < 5))
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = np.full(3, 0.001), np.array([*origin, 0])
    if srid:
        header.add_crs(pyproj.CRS(srid))
    tile = laspy.LasData(header)
    tile.x, tile.y, tile.z = origin[0] + x / unit, origin[1] + y / unit, z / unit
    tile.return_number = tile.number_of_returns = np.ones(len(x), dtype=np.uint8)
    path.parent.mkdir(parents=True, exist_ok=True)
    tile.write(path)
    return path


def write_basins(folder: Path) -> None:
    """Two valleys that drain south. The second's DEM has a void that it does not declare."""
    folder.mkdir(parents=True, exist_ok=True)
    row, column = np.mgrid[:60, :61]
    across = np.abs(column - 30)
    heights = (
        500 - 0.5 * row + 2 * np.minimum(across, 40 - across) - 3 * np.maximum(5 - row, 0)
    ).astype("float32")
    voided = np.where((row < 9) & (column < 9), np.float32(-9999), heights)
    grid = {"width": 61, "height": 60, "count": 1, "dtype": "float32", "crs": "EPSG:32611"}
    for huc_id, values in (("010100020101", heights), ("010100020102", voided)):
        with rasterio.open(
            folder / f"{huc_id}.tif",
            "w",
            transform=rasterio.Affine(30, 0, 400_000, 0, -30, 3_800_000),
            **grid,
        ) as dem:
            dem.write(values, 1)
    lines = [
        "huc_id,outlet_x,outlet_y",
        "010100020101,400945,3798335",
        "010100020102,400945,3798335",
    ]
    (folder / "basins.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    (folder / "_SUCCESS").touch()


def write_pvdaq(folder: Path, day: date) -> None:
    """Laid out as the public bucket. 1433 has no such day, and 1432's longitude has lost its sign."""
    longitudes = {1430: -105.18, 1431: -105.23, 1432: 105.17, 1433: -105.17}
    catalogue = "".join(f"{system},39.74,{longitude}\n" for system, longitude in longitudes.items())
    files = {pvdaq.CATALOGUE: f"system_id,latitude,longitude\n{catalogue}"}
    for system in longitudes:
        own_day = day - timedelta(days=system == 1433)
        hours = (
            f"{own_day} {hour:02}:00:00,{max(0, 36 - (hour - 12) ** 2) * 1000},{system}\n"
            for hour in range(24)
        )
        files[pvdaq.day_path(system, own_day)] = "measured_on,ac_power,system_id\n" + "".join(hours)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def write_all(folder: Path, day: date) -> None:
    write_tile(folder / "lidar/west.laz")
    cut = write_tile(folder / "lidar/east.las", origin=(500_060, 5_700_000))
    cut.write_bytes(cut.read_bytes()[:-30_000])
    write_basins(folder / "basins" / str(day))
    write_pvdaq(folder / "pvdaq", day)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]), date.fromisoformat(sys.argv[2]))

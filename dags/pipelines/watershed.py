"""The catchment above an outlet, from a DEM."""

import csv
import io
import math
import re
from pathlib import Path
from typing import Any

_COLUMNS = ("huc_id", "outlet_x", "outlet_y")


class UnusableBasin(ValueError):
    """Trying again cannot help."""


def read_manifest(content: bytes) -> list[dict[str, Any]]:
    """The basins of a CSV with `huc_id`, `outlet_x` and `outlet_y`. Ids keep their leading zeros."""
    from spatial_health.sources.vector.numbers import NumberStyle

    lines = io.StringIO(content.decode("utf-8-sig", errors="replace"), newline="").readlines()
    start = next(
        (i for i, line in enumerate(lines) if "outlet" in line.lower() and "huc" in line.lower()), 0
    )
    delimiter = max(",;\t", key="".join(lines[start : start + 1]).count)
    header, *rows = [*csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)] or [[]]
    names = [re.sub(r"\W+", "_", name.strip().lower()) for name in header]
    if missing := [column for column in _COLUMNS if column not in names]:
        raise UnusableBasin(f"the basin manifest has no column {missing[0]}; it must be UTF-8 CSV")
    cells = [
        [(row + [""] * len(names))[names.index(column)].strip() for column in _COLUMNS]
        for row in rows
        if "".join(row).strip()
    ]
    if any("".join(row[len(names) :]).strip() for row in rows):
        raise UnusableBasin("a row of the basin manifest has more cells than its header")
    style = NumberStyle.of(
        [*zip(*cells, strict=True)][1:], comma_is_likely_decimal=delimiter == ";"
    )
    if style.undecided:
        raise UnusableBasin(f"the mark in {style.undecided!r} may mark decimals or thousands")

    basins: dict[str, dict[str, Any]] = {}
    for huc_id, *outlet in cells:
        x, y = map(style.parse, outlet)
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", huc_id) or huc_id in basins:
            raise UnusableBasin(f"the HUC id {huc_id!r} is repeated, or cannot name a file")
        if x is None or y is None or not math.isfinite(x + y):
            raise UnusableBasin(f"basin {huc_id} has no readable outlet: {outlet}")
        basins[huc_id] = {"huc_id": huc_id, "outlet": [x, y]}
    if not basins:
        raise UnusableBasin("the basin manifest lists no basin")
    return list(basins.values())


def delineate(
    dem: Path, huc_id: str, outlet: tuple[float, float], snap_cells: int, output: Path
) -> dict[str, Any]:
    """Fill, route, snap the outlet (in the DEM's CRS) and write the catchment to `output`."""
    import numpy as np
    import pyflwdir
    import pyproj
    import rasterio
    import shapely
    from rasterio import features

    with rasterio.open(dem, driver="GTiff") as source:
        heights = source.read(1, masked=True).astype("float32").filled(-9999)
        transform, crs, (row, column) = (
            source.transform,
            pyproj.CRS(source.crs.to_wkt()),
            source.index(*outlet),
        )
    if (
        not (0 <= row < heights.shape[0] and 0 <= column < heights.shape[1])
        or heights[row, column] == -9999
    ):
        raise UnusableBasin(f"the outlet of basin {huc_id} is not on its DEM")
    flow = pyflwdir.from_dem(heights, nodata=-9999, transform=transform, latlon=crs.is_geographic)
    row, column = snap(flow.upstream_area("cell"), row, column, snap_cells)
    inside = flow.basins(idxs=np.array([row * heights.shape[1] + column])) > 0

    # Cells that meet only at a corner must be separate parts, or the polygon is invalid.
    shapes = features.shapes(
        inside.astype("uint8"), mask=inside, connectivity=4, transform=transform
    )
    catchment = shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in shapes])
    ellipsoid = crs.get_geod()
    if crs.is_geographic and ellipsoid:
        square_metres = abs(
            ellipsoid.geometry_area_perimeter(shapely.orient_polygons(catchment))[0]
        )
    else:
        square_metres = catchment.area * crs.axis_info[0].unit_conversion_factor ** 2
    facts = {
        "area_km2": round(square_metres / 1e6, 3),
        "touches_edge": bool(inside[[0, -1]].any() or inside[:, [0, -1]].any()),
    }
    _write(output, catchment, crs.to_wkt(), {"huc_id": huc_id, **facts})
    return facts


def snap(upstream_cells: Any, row: int, column: int, radius: int) -> tuple[int, int]:
    """The nearest cell of the main stream nearby. The largest would always lie downstream."""
    import numpy as np

    top, left = max(row - radius, 0), max(column - radius, 0)
    window = upstream_cells[top : row + radius + 1, left : column + radius + 1]
    stream = np.argwhere(window >= window.max() / 2) + np.array([top, left])
    nearest = stream[np.hypot(*(stream - [row, column]).T).argmin()]
    return int(nearest[0]), int(nearest[1])


def _write(output: Path, catchment: Any, crs: str, attributes: dict[str, Any]) -> None:
    import pyarrow as pa
    import pyogrio

    table = pa.Table.from_pylist([attributes | {"geom": catchment.wkb}])
    # A GeoPackage records when it was written, which would make each run's bytes differ.
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": "2000-01-01T00:00:00.000Z"})
    try:
        pyogrio.write_arrow(
            table,
            output,
            layer="catchment",
            geometry_name="geom",
            geometry_type="MultiPolygon",
            crs=crs,
        )
    finally:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": None})

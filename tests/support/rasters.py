from pathlib import Path

import numpy as np
import rasterio

HILLS = np.random.default_rng(0).uniform(200, 900, (300, 300)).astype("float32")


def write_raster(name, values=HILLS, x=500_000, crs="EPSG:25832", packing=None, **options):
    bands = np.reshape(values, (-1, *values.shape[-2:]))
    grid = {
        "count": len(bands),
        "height": bands.shape[1],
        "width": bands.shape[2],
        "dtype": bands.dtype,
    }
    Path(name).parent.mkdir(exist_ok=True)
    with rasterio.open(
        name, "w", crs=crs, transform=rasterio.Affine(1, 0, x, 0, -1, 5_700_000), **grid, **options
    ) as file:
        if packing:
            file.scales, file.offsets = ([number] * len(bands) for number in packing)
        file.write(bands)
    return Path(name)


def terrain(seed=0, shape=(90, 120)):
    """Smooth hills, from about 200 to 400."""
    chance, (y, x) = np.random.default_rng(seed), np.indices(shape) / max(shape)
    waves = (np.sin(a * x + b * y + phase) for a, b, phase in chance.uniform(-14, 14, (12, 3)))
    return (300 + 14 * sum(waves)).astype("float32")


def reasons(report):
    return list(report.check("validity").counts)

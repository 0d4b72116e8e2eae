import subprocess
import sys

import geopandas
import pytest

from tests.support.town import affine, town

# The peak from /proc, since `ru_maxrss` starts at that of the parent process.
CHECK = """
import re, spatial_health
print(spatial_health.check("batch.parquet", reference="reference.parquet").causes[0].kind)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_shift_of_100_000_rows_is_diagnosed_in_700_mb():
    sound = town(100_000, 32618)
    for name, rows in (("reference", sound), ("batch", affine(sound, offset=(137, -52)))):
        geopandas.GeoDataFrame(geometry=rows, crs=32618).to_parquet(f"{name}.parquet")

    def peak():
        kind, kibibytes = subprocess.check_output([sys.executable, "-c", CHECK], text=True).split()
        assert kind == "shifted"
        return int(kibibytes) * 1024

    # The peak varies by a tenth, with the order in which threads free their memory.
    assert any(peak() < 700e6 for _ in range(3))

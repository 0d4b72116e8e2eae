"""Real data that others wrote. It lies beside the checkout, and is not part of the project."""

import json
import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("SPATIAL_HEALTH_TEST_DATA", Path(__file__).parents[3] / "shared/data"))
required = pytest.mark.skipif(not DATA.is_dir(), reason=f"the outside test data is not in {DATA}")


def cases(name):
    return json.loads((DATA / name).read_text()) if DATA.is_dir() else []

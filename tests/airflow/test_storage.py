"""URLs that Airflow would misread. Airflow is imported only in a child process."""

import json
import subprocess
import sys

import pytest

from tests.support import airflow as support
from tests.support import clouds

pytestmark = pytest.mark.slow

PROBE = """
import json, os
from pathlib import Path
import fsspec
from airflow.sdk.io import attach
from spatial_health import ConfigError
from spatial_health.airflow.storage import opener

def read(url, conn_id=None):
    try:
        store, key = opener(conn_id)(url)
    except ConfigError as error:
        return str(error)
    return store.account_name, store.cat_file(key).decode()

attach("abfs", "lake", fs=(lake := fsspec.filesystem("abfs", account_name="of_the_connection")))
url = "abfs://data@{}.dfs.core.windows.net/in/a.csv".format
Path("result.json").write_text(json.dumps([
    read(url("county")), read(url(lake.service_client.account_name), "lake"), read(url("other"), "lake")
]))
"""


def test_an_azure_url_names_a_container_and_an_account(tmp_path):
    with clouds.azure({"in/a.csv": b"lon,lat"}) as connection:
        variables = support.environment(tmp_path, AZURE_STORAGE_CONNECTION_STRING=connection)
        subprocess.run([sys.executable, "-c", PROBE], env=variables, cwd=tmp_path, check=True)
    plain, connected, elsewhere = json.loads((tmp_path / "result.json").read_text())
    assert (plain, connected) == (["county", "lon,lat"], ["of_the_connection", "lon,lat"])
    assert elsewhere.endswith(", not other")

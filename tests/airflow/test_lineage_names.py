"""A file has OpenLineage's own name, however its URL is spelt."""

import pytest

from spatial_health.airflow.lineage_names import file_name

AZURE = "abfss://data@county.dfs.core.windows.net"


@pytest.mark.parametrize(
    ("place", "namespace"),
    [
        ("s3://data", "s3://data"),
        ("s3a://my_connection@data", "s3://data"),
        ("gs://data", "gs://data"),
        ("gcs://data", "gs://data"),
        (AZURE, AZURE),
        ("abfs://data@county.blob.core.windows.net", AZURE),
        ("abfs://data", AZURE),
        ("az://data", AZURE),
        ("https://me:hunter2@files.test", "https://files.test"),
    ],
)
def test_the_name_of_a_file(monkeypatch, place, namespace):
    monkeypatch.setenv(
        "AZURE_STORAGE_CONNECTION_STRING",
        "AccountName=county;AccountKey=dGVzdA==;BlobEndpoint=http://127.0.0.1:9/county",
    )
    assert file_name(f"{place}/in/a.gpkg", None) == (namespace, "in/a.gpkg")

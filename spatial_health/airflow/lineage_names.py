"""Names a file as OpenLineage does, so that other tasks which use it have the same dataset."""

from pathlib import Path

from spatial_health.sources.stores import open_plainly
from spatial_health.sources.urls import STORES, OpenStore, is_url, public_name


def file_name(path: str, open_store: OpenStore | None) -> tuple[str, str]:
    """Its namespace and its name. The store knows an Azure account that the URL leaves out."""
    if not is_url(path):
        return "file", str(Path(path).expanduser().absolute())
    alias, _, rest = public_name(path).partition("://")
    scheme = STORES.get(alias.lower(), alias.lower())
    place, _, key = rest.partition("/")
    # Before the @ is an Airflow connection, but before an Azure account the container.
    before, _, place = place.rpartition("@")
    if scheme == "abfss" and "." in place:
        place = f"{before}@{place.replace('.blob.', '.dfs.', 1)}"
    elif scheme == "abfss":
        store, _ = (open_store or open_plainly)(path)
        place = f"{place}@{store.service_client.account_name}.dfs.core.windows.net"
    return f"{scheme}://{place}", key or "/"

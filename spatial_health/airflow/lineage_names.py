"""OpenLineage dataset names for files, which match those that other tasks report."""

from pathlib import Path

from spatial_health.sources.stores import open_plainly
from spatial_health.sources.urls import STORES, OpenStore, is_url, public_name


def file_name(path: str, open_store: OpenStore | None) -> tuple[str, str]:
    """(namespace, name). If an Azure URL omits the account, it is taken from the store."""
    if not is_url(path):
        return "file", str(Path(path).expanduser().absolute())
    alias, _, rest = public_name(path).partition("://")
    scheme = STORES.get(alias.lower(), alias.lower())
    place, _, key = rest.partition("/")
    # The part before @ is an Airflow connection, except in container@account Azure URLs.
    before, _, place = place.rpartition("@")
    if scheme == "abfss" and "." in place:
        place = f"{before}@{place.replace('.blob.', '.dfs.', 1)}"
    elif scheme == "abfss":
        store, _ = (open_store or open_plainly)(path)
        place = f"{place}@{store.service_client.account_name}.dfs.core.windows.net"
    return f"{scheme}://{place}", key or "/"

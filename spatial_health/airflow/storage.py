"""Object storage by way of Airflow's connections: for reading batches, and for uploading outputs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import ObjectStoragePath

from spatial_health.model.errors import CouldNotCheck, first_line
from spatial_health.sources.urls import OpenStore, is_url, public_name


def _many(paths: Any) -> list[Any]:
    one = isinstance(paths, str | Path | ObjectStoragePath) or not hasattr(paths, "__len__")
    return [paths] if one else list(paths)


def as_text(paths: Any) -> Any:
    """A path, or a list of them, as text without secrets, for XCom and `Options`."""
    texts = [None if path is None else public_name(str(path)) for path in _many(paths)]
    return texts[0] if len(texts) == 1 else texts


def secrets_in(*given: Any) -> list[str]:
    """The queries and passwords of the URLs among these paths."""
    texts = (str(path) for paths in given for path in _many(paths))
    urls = [urlsplit(text) for text in texts if public_name(text) != text]
    return [secret for url in urls for secret in (url.query, url.password) if secret]


def to_read(paths: Any) -> list[str]:
    """Local paths and whole URLs, as a source takes them."""
    texts = [str(path) for path in _many(paths)]
    return [ObjectStoragePath(text).path if text.startswith("file://") else text for text in texts]


def opener(conn_id: str | None, *given: Any) -> OpenStore:
    """Opens URLs with the connection `conn_id`. An `ObjectStoragePath` in `given` brings its own."""
    own = {str(p): p for paths in given for p in _many(paths) if isinstance(p, ObjectStoragePath)}

    def open_store(url: str) -> tuple[Any, str]:
        path = own[url] if url in own else ObjectStoragePath(url, conn_id=conn_id)
        return filesystem(path), path.path

    return open_store


def filesystem(path: ObjectStoragePath) -> Any:
    """Without a connection, s3fs or gcsfs find their own credentials, and need no provider."""
    import fsspec

    return (
        path.fs
        if path.conn_id
        else fsspec.filesystem(path.protocol or "file", skip_instance_cache=True)
    )


def _locate(path: Any, conn_id: str | None) -> "str | ObjectStoragePath":
    """Text for a local path."""
    if not is_url(str(path)):
        return str(path)
    found = (
        path if isinstance(path, ObjectStoragePath) else ObjectStoragePath(path, conn_id=conn_id)
    )
    return str(found.path) if str(found).startswith("file://") else found


@contextmanager
def uploading(path: Any, conn_id: str | None, *, stale_on_failure: bool) -> Iterator[str]:
    """A local path to write to. What is written there ends up at `path`."""
    if isinstance(remote := _locate(path, conn_id), str):
        Path(remote).parent.mkdir(parents=True, exist_ok=True)
        yield remote
        return
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        local = Path(folder, remote.name)
        try:
            yield str(local)
        except Exception:
            with suppress(Exception):  # an earlier run's file must not pass for this one's
                if local.exists():
                    filesystem(remote).put_file(str(local), remote.path)
                elif stale_on_failure:
                    filesystem(remote).rm_file(remote.path)
            raise
        try:
            filesystem(remote).put_file(str(local), remote.path)
        except Exception as error:
            raise CouldNotCheck(f"cannot write {remote}: {first_line(error)}") from None

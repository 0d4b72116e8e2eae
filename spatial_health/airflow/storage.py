"""Reads batches and uploads outputs in object storage, through Airflow connections."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from airflow.sdk import ObjectStoragePath

from spatial_health.config.completeness import require_complete
from spatial_health.config.options import Options
from spatial_health.inputs.output_guard import (
    among_the_data,
    data_of,
    outputs_of,
    require_harmless,
)
from spatial_health.model.errors import ConfigError, CouldNotCheck, first_line
from spatial_health.pipeline.emit import removing_on_failure
from spatial_health.sources.formats import is_document
from spatial_health.sources.urls import OpenStore, is_url, is_web, public_name

_AZURE_ACCOUNT = re.compile(r"(abfss?|az)://([^/@]+)@([^/.]+)\.(?:dfs|blob)\.[^/]+(.*)", re.DOTALL)


def _parse(url: str, conn_id: str | None = None) -> ObjectStoragePath:
    """Handles Azure's container@account URLs, whose container Airflow would take for a connection."""
    if not (azure := _AZURE_ACCOUNT.fullmatch(url)):
        return ObjectStoragePath(url, conn_id=conn_id)
    scheme, container, account, key = azure.groups()
    return ObjectStoragePath(
        f"{scheme}://{container}{key or '/'}", conn_id=conn_id, account_name=account
    )


def _many(paths: Any) -> list[Any]:
    one = isinstance(paths, str | Path | ObjectStoragePath) or not hasattr(paths, "__len__")
    return [paths] if one else list(paths)


def as_text(paths: Any) -> Any:
    """A path, or a list of them, as text without secrets, for XCom and `Options`."""
    texts = [None if path is None else public_name(str(path)) for path in _many(paths)]
    return texts[0] if len(texts) == 1 else texts


def secrets_in(*given: Any) -> list[str]:
    """The query strings and passwords of the URLs among these paths."""
    texts = (str(path) for paths in given for path in _many(paths))
    urls = [urlsplit(text) for text in texts if public_name(text) != text]
    return [secret for url in urls for secret in (url.query, url.password) if secret]


def to_read(paths: Any) -> list[str]:
    """The paths in the form that sources take: local paths, and URLs with their secrets."""
    texts = [str(path) for path in _many(paths)]
    return [ObjectStoragePath(text).path if text.startswith("file://") else text for text in texts]


def opener(conn_id: str | None, *given: Any) -> OpenStore:
    """Returns a function that opens URLs with `conn_id`. An `ObjectStoragePath` keeps its own."""
    own = {str(p): p for paths in given for p in _many(paths) if isinstance(p, ObjectStoragePath)}

    def open_store(url: str) -> tuple[Any, str]:
        path = own[url] if url in own else _parse(url, conn_id)
        return filesystem(path), path.path

    return open_store


def filesystem(path: ObjectStoragePath) -> Any:
    """Without a connection, s3fs or gcsfs find their own credentials, and need no provider."""
    import fsspec

    account = path.storage_options.get("account_name")
    if not path.conn_id:
        named = {"account_name": account} if account else {}
        return fsspec.filesystem(path.protocol or "file", skip_instance_cache=True, **named)
    if account and (connected := path.fs.service_client.account_name) != account:
        raise ConfigError(f"connection {path.conn_id} is to the account {connected}, not {account}")
    return path.fs


def _locate(path: Any, conn_id: str | None) -> "str | ObjectStoragePath":
    """A string for a local path, or else an `ObjectStoragePath`."""
    if not is_url(str(path)):
        return str(path)
    found = path if isinstance(path, ObjectStoragePath) else _parse(path, conn_id)
    return str(found.path) if str(found).startswith("file://") else found


@contextmanager
def uploading(options: Options, given: Mapping[str, Any], conn_id: str | None) -> Iterator[Options]:
    """Yield `options` with local paths for all outputs, and upload the remote ones afterwards.

    An `ObjectStoragePath` in `given` uses its own connection.
    """
    places = {
        option: _locate(given.get(option, path), conn_id)
        for option, (path, _) in outputs_of(options).items()
    }
    remote = {option: place for option, place in places.items() if not isinstance(place, str)}
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        paths = {
            option: Path(folder, option, remote[option].name)
            if option in remote
            else Path(str(place))
            for option, place in places.items()
        }
        local = options.model_copy(update={option: str(path) for option, path in paths.items()})
        require_complete(local, has_data=False)
        for path in paths.values():
            path.expanduser().parent.mkdir(parents=True, exist_ok=True)
        _require_apart(remote, data_of(options))
        for option, place in remote.items():  # download for the overwrite check
            with _explaining(place), suppress(FileNotFoundError):
                filesystem(place).get_file(place.path, str(paths[option]))
        require_harmless(outputs_of(local), local)
        for option, place in remote.items():
            if paths[option].exists():
                paths[option].unlink()
                if option != "textfile":  # remove the previous run's stale output
                    with _explaining(place):
                        filesystem(place).rm_file(place.path)

        def upload(option: str) -> None:
            if option in remote and paths[option].exists():
                with _explaining(place := remote[option]):
                    filesystem(place).put_file(str(paths[option]), place.path)

        with removing_on_failure(local.clean_rows):
            try:
                yield local
            except Exception:
                with suppress(CouldNotCheck):  # the page says why there is no verdict
                    upload("report")
                raise
            for option in remote:
                upload(option)


def _require_apart(outputs: Mapping[str, ObjectStoragePath], data: list[str]) -> None:
    """Refuse outputs that collide with each other or with the input. Stores have no symlinks to resolve."""
    from fsspec.utils import glob_translate

    if len({*map(_key, outputs.values())}) < len(outputs):
        raise ConfigError(f"each of {', '.join(outputs)} needs a file of its own")
    for pattern in (public_name(url) for url in data if is_url(url) and not is_web(url)):
        store, read = _key(_parse(pattern))
        for option, output in outputs.items():
            own_store, written = _key(output)
            names = [written]
            if not is_document(Path(written)):
                names += map(str, PurePosixPath(written).parents)
            if store == own_store and any(
                name == read or re.match(glob_translate(read), name) for name in names
            ):
                raise among_the_data(option, pattern)


def _key(path: ObjectStoragePath) -> tuple[object, str]:
    """A comparison key that ignores scheme aliases (`gs`, `gcs`) and the connection id."""
    from fsspec.registry import known_implementations

    store = known_implementations.get(path.protocol, {}).get("class", path.protocol)
    return store, path.path.strip("/")


@contextmanager
def _explaining(place: ObjectStoragePath) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each store's client has its own exception types
        raise CouldNotCheck(f"cannot write {place}: {first_line(error)}") from None

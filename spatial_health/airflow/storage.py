"""Carries batches from object storage to local disk, and outputs back."""

import glob
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from airflow.sdk import ObjectStoragePath

from spatial_health.model.errors import CouldNotCheck, first_line, redact


def _many(paths: Any) -> list[Any]:
    one = isinstance(paths, str | Path | ObjectStoragePath) or not hasattr(paths, "__len__")
    return [paths] if one else list(paths)


def as_text(paths: Any) -> Any:
    """A path, or a list of them, as text that XCom and `Options` take."""
    texts = [None if path is None else redact(str(path)) for path in _many(paths)]
    return texts[0] if len(texts) == 1 else texts


def is_remote(paths: Any) -> bool:
    return any("://" in str(path) and not str(path).startswith("file://") for path in _many(paths))


def origin(paths: Any) -> str | None:
    """What to call `paths` in a report, if they have to be copied."""
    return ", ".join(map(str, _many(paths))) if is_remote(paths) else None


def fetch(paths: Any, conn_id: str | None, stack: ExitStack) -> list[str]:
    """Local paths for `paths`. Copies last as long as `stack`."""
    return [_fetch(path, conn_id, stack) for path in _many(paths)]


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
    if "://" not in str(path):
        return str(path)
    found = (
        path if isinstance(path, ObjectStoragePath) else ObjectStoragePath(path, conn_id=conn_id)
    )
    return found if is_remote(found) else str(found.path)


@contextmanager
def uploading(path: Any, conn_id: str | None) -> Iterator[str]:
    """A local path to write to. What is written there ends up at `path`."""
    if isinstance(remote := _locate(path, conn_id), str):
        Path(remote).parent.mkdir(parents=True, exist_ok=True)
        yield remote
        return
    with TemporaryDirectory(prefix="spatial-health-") as folder:
        yield (local := str(Path(folder, remote.name)))
        try:
            filesystem(remote).put_file(local, remote.path)
        except Exception as error:
            raise CouldNotCheck(f"cannot write {remote}: {first_line(error)}") from None


def _fetch(path: Any, conn_id: str | None, stack: ExitStack) -> str:
    if isinstance(remote := _locate(path, conn_id), str):
        return remote

    folder = Path(stack.enter_context(TemporaryDirectory(prefix="spatial-health-")))
    key = PurePosixPath(remote.path)
    try:
        store = filesystem(remote)
        if glob.has_magic(remote.path):
            matches = store.glob(remote.path)
            root = next(parent for parent in key.parents if not glob.has_magic(str(parent)))
        else:
            matches, root = [remote.path], key.parent
        found = {name for match in matches for name in store.find(match)}
        for shp in [name for name in found if name.lower().endswith(".shp")]:
            found.update(store.glob(glob.escape(shp[:-3]) + "???"))
        for name in found:
            # A key may contain "..", and must still land inside the folder.
            parts = [part for part in PurePosixPath(name).relative_to(root).parts if part != ".."]
            folder.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
            store.get_file(name, str(folder.joinpath(*parts)))
    except Exception as error:  # each storage client has its own
        raise CouldNotCheck(f"cannot fetch {remote}: {first_line(error)}") from None
    if not found:
        raise CouldNotCheck(f"{remote} does not exist, and matches no file")
    return str(folder if glob.has_magic(remote.path) else folder / key.name)

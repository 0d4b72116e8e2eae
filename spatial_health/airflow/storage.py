"""Brings a batch in object storage to local disk, where the readers need it."""

import glob
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from airflow.sdk import ObjectStoragePath

from spatial_health.errors import CouldNotCheck, first_line, redact


def _many(paths: Any) -> list[Any]:
    one = isinstance(paths, str | Path | ObjectStoragePath) or not hasattr(paths, "__len__")
    return [paths] if one else list(paths)


def as_text(paths: Any) -> Any:
    """A path, or a list of them, as text that XCom and `Options` take."""
    texts = [None if path is None else redact(str(path)) for path in _many(paths)]
    return texts[0] if len(texts) == 1 else texts


def is_remote(paths: Any) -> bool:
    return any("://" in str(path) and not str(path).startswith("file://") for path in _many(paths))


def fetch(paths: Any, conn_id: str | None, stack: ExitStack) -> list[str]:
    """Local paths for `paths`. Copies last as long as `stack`."""
    return [_fetch(path, conn_id, stack) for path in _many(paths)]


def _fetch(path: Any, conn_id: str | None, stack: ExitStack) -> str:
    if "://" not in str(path):
        return str(path)
    remote = (
        path if isinstance(path, ObjectStoragePath) else ObjectStoragePath(path, conn_id=conn_id)
    )
    if not is_remote(remote):
        return str(remote.path)

    folder = Path(stack.enter_context(TemporaryDirectory(prefix="spatial-health-")))
    key = PurePosixPath(remote.path)
    try:
        if glob.has_magic(remote.path):
            matches = remote.fs.glob(remote.path)
            root = next(parent for parent in key.parents if not glob.has_magic(str(parent)))
        else:
            matches, root = [remote.path], key.parent
        found = {name for match in matches for name in remote.fs.find(match)}
        for shp in [name for name in found if name.lower().endswith(".shp")]:
            found.update(remote.fs.glob(glob.escape(shp[:-3]) + "???"))
        for name in found:
            # A key may hold "..", and must still land inside the folder.
            parts = [part for part in PurePosixPath(name).relative_to(root).parts if part != ".."]
            folder.joinpath(*parts).parent.mkdir(parents=True, exist_ok=True)
            remote.fs.get_file(name, str(folder.joinpath(*parts)))
    except Exception as error:  # each storage client has its own
        raise CouldNotCheck(f"cannot fetch {remote}: {first_line(error)}") from None
    if not found:
        raise CouldNotCheck(f"{remote} does not exist, and matches no file")
    return str(folder if glob.has_magic(remote.path) else folder / key.name)

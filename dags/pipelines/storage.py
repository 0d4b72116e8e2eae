"""Files under a URL, through `ObjectStoragePath`: a local folder, S3 or GCS."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from airflow.sdk import ObjectStoragePath

from spatial_health.airflow.storage import filesystem


def default_url(*parts: str) -> str:
    """A folder under Airflow's home, where `python -m pipelines.samples` puts its data."""
    home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow")).expanduser().absolute()
    return f"file://{home.joinpath('data', *parts)}"


def join(url: str, *parts: str) -> str:
    return "/".join([url.rstrip("/"), *parts])


def _open(url: str) -> tuple[Any, str]:
    path = ObjectStoragePath(url)
    return filesystem(path), path.path


def exists(url: str) -> bool:
    store, key = _open(url)
    return bool(store.exists(key))


def names_under(url: str) -> list[str]:
    """The files below a prefix, relative to it."""
    store, key = _open(url)
    return sorted(name.removeprefix(key.rstrip("/")).lstrip("/") for name in store.find(key))


def remove(url: str) -> None:
    store, key = _open(url)
    if store.exists(key):
        store.rm_file(key)


def read(url: str) -> bytes:
    store, key = _open(url)
    return bytes(store.cat_file(key))


def download(url: str, local: Path) -> Path:
    store, key = _open(url)
    store.get_file(key, str(local))
    return local


def upload(local: Path, url: str) -> str:
    """Replaces what is there, in one step, and makes sure that all of it arrived."""
    store, key = _open(url)
    if "file" in store.protocol:
        Path(key).parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copyfile(local, Path(key).with_name(f".{Path(key).name}.partial"))).replace(key)
    else:
        store.put_file(str(local), key)
    store.invalidate_cache()
    if store.size(key) != local.stat().st_size:
        raise OSError(f"{url} did not arrive whole")
    return url


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="pipeline-") as folder:
        yield Path(folder)


def write(url: str, content: bytes) -> str:
    with scratch() as folder:
        (folder / "content").write_bytes(content)
        return upload(folder / "content", url)


def copy(source: str, target: str) -> str:
    with scratch() as folder:
        return upload(download(source, folder / "content"), target)

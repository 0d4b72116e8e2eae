"""Copies objects, prefixes and globs from object storage, through fsspec."""

import glob
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from spatial_health.model.errors import ConfigError
from spatial_health.sources import archive, globs
from spatial_health.sources.discovery import TABLE_MARKERS, inside_table
from spatial_health.sources.formats import sidecars_read
from spatial_health.sources.globs import Entry
from spatial_health.sources.urls import STORE_QUERY, STORES, OpenStore, local_copy, public_name


def open_plainly(url: str) -> tuple[Any, str]:
    """The fsspec filesystem and key for a URL, with the cloud's default credentials."""
    if urlsplit(url).scheme not in STORES:
        raise ConfigError(
            f"{public_name(url)} is not a local path, nor an s3, gs, abfs or http URL; "
            "for a database, use --dsn"
        )
    import fsspec

    store, key = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    return store, key


def copy(
    url: str, folder: Path, open_store: OpenStore | None, on_file: Callable[[str], None]
) -> list[Path]:
    """Download what a URL matches, with sidecars, and return the local paths."""
    name = public_name(url)
    if STORE_QUERY.search(url):
        raise ConfigError(f"{name} has a query, which only an http URL may have")
    store, key = (open_store or open_plainly)(url)
    matches = _matches(store, key.rstrip("/"), name)
    sizes = _files(store, matches)
    archive.require_free_space(name, sum(size or 0 for size in sizes.values()))
    copies = {}
    for source, size in sizes.items():
        target = local_copy(folder, url, source)
        on_file(target.name)
        copies[source] = _download(store, source, target, size)
    paths = (
        copies.get(match.address) or local_copy(folder, url, match.address) for match in matches
    )
    return [path for path in paths if path.exists()]


def _entry(key: str, facts: dict[str, Any]) -> Entry:
    # Cloud consoles represent a folder as an empty object with a trailing slash.
    is_folder = facts["type"] != "file" or key.endswith("/")
    return Entry(PurePosixPath(key).name, key.rstrip("/"), is_folder, facts.get("size"))


def _entries(store: Any, folder: str) -> Iterator[Entry]:
    listed = (_entry(facts["name"], facts) for facts in store.ls(folder, detail=True))
    return (entry for entry in listed if entry.address != folder.rstrip("/"))


def _matches(store: Any, key: str, name: str) -> list[Entry]:
    # An existing key with brackets in its name is not a glob.
    if not glob.has_magic(key) or ("*" not in key and store.exists(key)):
        if not (only := _entry(key, store.info(key))).is_folder:
            return [only]
        matches = [only]
    else:
        matches = list(globs.expand(*globs.split(key), partial(_entries, store)))
    for parent in PurePosixPath(key).parents[:-1]:
        for kind, marker in TABLE_MARKERS.items() if not glob.has_magic(str(parent)) else ():
            with suppress(PermissionError):
                if store.glob(f"{parent}/{marker}"):
                    raise inside_table(name, kind)
    return matches


def _files(store: Any, matches: list[Entry]) -> dict[str, int | None]:
    """By key, the size of each object that is to be copied."""
    found = {match.address: match for match in matches if not match.is_folder}
    for key in [sidecar for main in found for sidecar in sidecars_read(main)]:
        if key not in found:
            # Without list permission, S3 returns 403 for a missing key.
            with suppress(FileNotFoundError, PermissionError):
                found[key] = _entry(key, store.info(key))
    for prefix in (match.address for match in matches if match.is_folder):
        found |= {k: _entry(k, facts) for k, facts in store.find(prefix, detail=True).items()}
    return {key: entry.size for key, entry in found.items() if not entry.is_folder}


def _download(store: Any, key: str, target: Path, size: int | None) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    store.get_file(key, str(target))
    if (arrived := target.stat().st_size) < (size or 0) and not _was_decompressed(store, key):
        raise OSError(f"{arrived:,} of the {size:,} bytes of {target.name} arrived")
    settled = target.with_name(archive.match_compression_to_name(target, target.name, target.name))
    if settled != target and store.exists(key[: -len(".gz")]):
        settled = settled.with_name(f"unpacked-{settled.name}")  # do not overwrite that object
    return target.replace(settled)


def _was_decompressed(store: Any, key: str) -> bool:
    """Whether the client decoded `Content-Encoding: gzip`, which makes a tiny file smaller."""
    facts = store.info(key)
    azure = getattr(facts.get("content_settings"), "content_encoding", None)
    return "gzip" in (facts.get("contentEncoding"), azure)
